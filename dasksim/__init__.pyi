from . import errors as errors
from . import learn as learn
from . import metrics as metrics
from . import plot as plot
from . import vectors as vectors
from .api.clusterings import cdistance as cdistance
from .api.matrix import estimate as estimate
from .api.matrix import pairwise as pairwise
from .api.pair import compare as compare
from .api.pair import distance as distance
from .api.plan import transport as transport
from .api.reduction import hypercluster as hypercluster
from .api.search import nearest as nearest
from .api.stored import open_result as open_result
from .api.stored import pairwise_to_zarr as pairwise_to_zarr
from .collection import Collection as Collection
from .collection import from_arrays as from_arrays
from .collection import from_images as from_images
from .collection import from_ragged as from_ragged
from .collection import open_zarr as open_zarr
from .collection.annotated import from_anndata as from_anndata
from .collection.files import read as read
from .collection.frames import from_dataframe as from_dataframe
from .core.pointset import PointSet as PointSet
from .engine.local import local_client as local_client
from .engine.plugin import prepare_cluster as prepare_cluster

__version__: str
