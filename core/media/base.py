# SHIM induct_learn.core.media.base -> induct_learn.core.media.kinds
from induct_learn.core.media.kinds import Attachment as Attachment
from induct_learn.core.media.kinds import Kind as Kind
from induct_learn.core.media.kinds import Media as Media
