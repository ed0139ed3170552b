"""Training on Dask: the driver chooses splits from histograms that the workers build."""

from fasttree._optional import optional

optional("dask.array", '"dask[array,dataframe,distributed]"')
