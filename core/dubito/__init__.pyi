from .api import add_images as add_images
from .api import assign_slides as assign_slides
from .api import choose_channel as choose_channel
from .api import create_study as create_study
from .api import evaluate as evaluate
from .api import export as export
from .api import find_cores as find_cores
from .api import import_labels as import_labels
from .api import open_study as open_study
from .api import queue as queue
from .api import save_model as save_model
from .api import score_cases as score_cases
from .api import train as train
from .errors import DamagedStudyError as DamagedStudyError
from .errors import DubitoError as DubitoError
from .errors import StorageError as StorageError
from .errors import StudyInUseError as StudyInUseError
from .errors import UnreadableFileError as UnreadableFileError
from .prediction.cells import measure_cells as measure_cells
from .prediction.inputs import open_image as open_image
from .prediction.predictor import Predictor as Predictor
from .prediction.predictor import load_model as load_model
from .prediction.results import ClassificationResult as ClassificationResult
from .prediction.results import SegmentationResult as SegmentationResult
from .service.session import Session as Session

NOT_A_DEVICE: str
