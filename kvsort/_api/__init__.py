"""The public names. A line here is an operation's only declaration outside its own file."""

from kvsort._api.grouping import factorize as factorize
from kvsort._api.grouping import group as group
from kvsort._api.partitions import argpartition as argpartition
from kvsort._api.partitions import partition as partition
from kvsort._api.ranking import rank as rank
from kvsort._api.search import searchsorted as searchsorted
from kvsort._api.sets import isin as isin
from kvsort._api.sets import unique as unique
from kvsort._api.sorting import argsort as argsort
from kvsort._api.sorting import lexsort as lexsort
from kvsort._api.sorting import sort as sort
from kvsort._api.sorting import sort_by_key as sort_by_key
from kvsort._api.statistics import median as median
from kvsort._api.statistics import nanmedian as nanmedian
from kvsort._api.statistics import nanquantile as nanquantile
from kvsort._api.statistics import quantile as quantile
from kvsort._api.tables import argsort_table as argsort_table
from kvsort._api.tables import sort_table as sort_table
from kvsort._api.top_keys import top_k as top_k
from kvsort._api.windows import rolling_median as rolling_median
from kvsort._api.windows import rolling_quantile as rolling_quantile
from kvsort._api.windows import rolling_rank as rolling_rank
from kvsort._ops.results import ByGroup as ByGroup
from kvsort._ops.results import Factors as Factors
from kvsort._ops.results import Groups as Groups
from kvsort._ops.results import TopK as TopK
