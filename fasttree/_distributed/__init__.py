"""Training on Dask: the driver chooses splits, from what the shards of rows report."""

from fasttree._optional import optional

optional("dask.array", '"dask[array,dataframe,distributed]"')
