from .errors import DamagedStudyError as DamagedStudyError
from .errors import DubitoError as DubitoError
from .errors import StorageError as StorageError
from .errors import StudyInUseError as StudyInUseError
from .errors import UnreadableFileError as UnreadableFileError
from .prediction.inputs import open_image as open_image
from .prediction.predictor import Predictor as Predictor
from .prediction.predictor import load_model as load_model
from .prediction.results import ClassificationResult as ClassificationResult
from .prediction.results import SegmentationResult as SegmentationResult

NOT_A_DEVICE: str
