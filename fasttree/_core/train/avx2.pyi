from fasttree._core.train.portable import *  # noqa: F403
