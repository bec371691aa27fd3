"""The tools that work on whole objects."""

from dubito.editing import regions
from dubito.editing.brush import Point
from dubito.editing.draft import Draft
from dubito.editing.object_tools import ObjectTools
from dubito_app.window.labelling.segment.tools import Tool


class _OnObjects(Tool):
    _miss = ""

    def hover(self, point: Point) -> None:
        if self.path:
            self._show(self.path)

    def finish(self, draft: Draft) -> None:
        path = self.path
        self.cancel()
        if self._act(self._editor.object_tools(draft), draft, path):
            self._editor.show_gesture()
        else:
            self._context.say(self._miss)

    def _act(self, objects: ObjectTools, draft: Draft, path: list[Point]) -> bool:
        raise NotImplementedError


class _Lasso(_OnObjects):
    _miss = "No object is there. Click one, or draw around most of each."

    def hover(self, point: Point) -> None:
        if self.path:
            self._show([*self.path, self.path[0]])

    def _chosen(self, objects: ObjectTools, draft: Draft, path: list[Point]) -> list[int]:
        if self._is_click(path):
            return objects.under(path[0])
        return objects.mostly_in(regions.polygon(path, draft.bounds))


class DeleteTool(_Lasso):
    advice = "Click an object to delete it, or draw around many."

    def _act(self, objects: ObjectTools, draft: Draft, path: list[Point]) -> bool:
        return objects.delete(self._chosen(objects, draft, path))


class ReclassifyTool(_Lasso):
    advice = "Click an object to give it the chosen class, or draw around many."

    def _act(self, objects: ObjectTools, draft: Draft, path: list[Point]) -> bool:
        return objects.reclassify(self._chosen(objects, draft, path), self._pen.value)


class SplitTool(_OnObjects):
    advice = "Draw a line across an object to split it."
    _miss = "Nothing was split. Draw the line right across, from outside to outside."

    def _act(self, objects: ObjectTools, draft: Draft, path: list[Point]) -> bool:
        return objects.split(path)


class MergeTool(_OnObjects):
    advice = "Draw a line from one object into another to merge them."
    _miss = "Nothing was merged. The line must touch two objects."

    def _act(self, objects: ObjectTools, draft: Draft, path: list[Point]) -> bool:
        return objects.merge(path)
