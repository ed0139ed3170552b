from fasttree._core.engine.portable import *  # noqa: F403
