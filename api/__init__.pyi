# ruff: noqa: TID252 (lazy_loader reads this file, and takes only relative imports)
from .answering.prompt import Prompt as Prompt
from .core.answers.grading import grade as grade
from .core.errors import InductLearnError as InductLearnError
from .core.example import Example as Example
from .core.files.columns import Columns as Columns
from .core.media.kinds import Clip as Clip
from .core.media.kinds import Document as Document
from .core.media.kinds import Image as Image
from .core.prediction import Prediction as Prediction
from .evals.report import Report as Report
from .evals.run import aevaluate as aevaluate
from .evals.run import evaluate as evaluate
from .graphs.learning import aimprove as aimprove
from .graphs.learning import alearn as alearn
from .graphs.learning import improve as improve
from .graphs.learning import learn as learn
