# ruff: noqa: TID252 (lazy_loader reads this file, and takes only relative imports)
from .core.answers.grading import grade as grade
from .core.clip import Clip as Clip
from .core.document import Document as Document
from .core.errors import InductLearnError as InductLearnError
from .core.example import Example as Example
from .core.files.columns import Columns as Columns
from .core.image import Image as Image
from .core.prediction import Prediction as Prediction
from .evals.evaluation import aevaluate as aevaluate
from .evals.evaluation import evaluate as evaluate
from .evals.report import Report as Report
from .graphs.improving import aimprove as aimprove
from .graphs.improving import improve as improve
from .graphs.learning import alearn as alearn
from .graphs.learning import learn as learn
from .prompts.prompt import Prompt as Prompt
