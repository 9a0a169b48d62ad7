"""Builds and edits models with PyTorch's functions: `import tensel.functional as F`.

Tensors come from `tensel.FunctionalGraph.add_input` or `constant`. Numbers and arrays stand in for constants.
"""

import typing as _typing

from tensel.functional import _methods as _methods
from tensel.functional._activations import celu as celu
from tensel.functional._activations import elu as elu
from tensel.functional._activations import gelu as gelu
from tensel.functional._activations import hardsigmoid as hardsigmoid
from tensel.functional._activations import hardswish as hardswish
from tensel.functional._activations import leaky_relu as leaky_relu
from tensel.functional._activations import log_softmax as log_softmax
from tensel.functional._activations import mish as mish
from tensel.functional._activations import prelu as prelu
from tensel.functional._activations import relu as relu
from tensel.functional._activations import relu6 as relu6
from tensel.functional._activations import selu as selu
from tensel.functional._activations import sigmoid as sigmoid
from tensel.functional._activations import silu as silu
from tensel.functional._activations import softmax as softmax
from tensel.functional._activations import softplus as softplus
from tensel.functional._activations import softsign as softsign
from tensel.functional._conversion import float as float
from tensel.functional._conversion import int as int
from tensel.functional._conversion import type as type
from tensel.functional._creation import arange as arange
from tensel.functional._creation import constant as constant
from tensel.functional._creation import full as full
from tensel.functional._creation import full_like as full_like
from tensel.functional._creation import linspace as linspace
from tensel.functional._creation import logspace as logspace
from tensel.functional._creation import ones as ones
from tensel.functional._creation import ones_like as ones_like
from tensel.functional._creation import zeros as zeros
from tensel.functional._creation import zeros_like as zeros_like
from tensel.functional._forward import forward as forward
from tensel.functional._forward import forward_with_copy as forward_with_copy
from tensel.functional._glsl import glsl as glsl
from tensel.functional._images import grid_sample as grid_sample
from tensel.functional._images import interpolate as interpolate
from tensel.functional._images import nms as nms
from tensel.functional._images import pixel_shuffle as pixel_shuffle
from tensel.functional._images import pixel_unshuffle as pixel_unshuffle
from tensel.functional._indexing import as_strided as as_strided
from tensel.functional._indexing import diagonal as diagonal
from tensel.functional._indexing import gather as gather
from tensel.functional._indexing import index_select as index_select
from tensel.functional._indexing import nonzero as nonzero
from tensel.functional._indexing import one_hot as one_hot
from tensel.functional._indexing import scatter as scatter
from tensel.functional._indexing import scatter_add as scatter_add
from tensel.functional._indexing import select as select
from tensel.functional._indexing import select_scatter as select_scatter
from tensel.functional._indexing import slice_scatter as slice_scatter
from tensel.functional._indexing import take as take
from tensel.functional._linear import addbmm as addbmm
from tensel.functional._linear import einsum as einsum
from tensel.functional._linear import linear as linear
from tensel.functional._linear import matmul as matmul
from tensel.functional._logic import bitwise_and as bitwise_and
from tensel.functional._logic import bitwise_not as bitwise_not
from tensel.functional._logic import bitwise_or as bitwise_or
from tensel.functional._logic import bitwise_xor as bitwise_xor
from tensel.functional._logic import equals as equals
from tensel.functional._logic import greater as greater
from tensel.functional._logic import greater_equal as greater_equal
from tensel.functional._logic import isfinite as isfinite
from tensel.functional._logic import isinf as isinf
from tensel.functional._logic import isnan as isnan
from tensel.functional._logic import less as less
from tensel.functional._logic import less_equal as less_equal
from tensel.functional._logic import logical_and as logical_and
from tensel.functional._logic import logical_not as logical_not
from tensel.functional._logic import logical_or as logical_or
from tensel.functional._logic import logical_xor as logical_xor
from tensel.functional._logic import not_equal as not_equal
from tensel.functional._logic import where as where
from tensel.functional._math import abs as abs
from tensel.functional._math import acos as acos
from tensel.functional._math import acosh as acosh
from tensel.functional._math import add as add
from tensel.functional._math import asin as asin
from tensel.functional._math import asinh as asinh
from tensel.functional._math import atan as atan
from tensel.functional._math import atan2 as atan2
from tensel.functional._math import atanh as atanh
from tensel.functional._math import ceil as ceil
from tensel.functional._math import clamp as clamp
from tensel.functional._math import cos as cos
from tensel.functional._math import cosh as cosh
from tensel.functional._math import deg2rad as deg2rad
from tensel.functional._math import div as div
from tensel.functional._math import erf as erf
from tensel.functional._math import exp as exp
from tensel.functional._math import expm1 as expm1
from tensel.functional._math import float_power as float_power
from tensel.functional._math import floor as floor
from tensel.functional._math import floor_divide as floor_divide
from tensel.functional._math import fmod as fmod
from tensel.functional._math import frac as frac
from tensel.functional._math import lerp as lerp
from tensel.functional._math import log as log
from tensel.functional._math import log1p as log1p
from tensel.functional._math import log2 as log2
from tensel.functional._math import log10 as log10
from tensel.functional._math import logaddexp as logaddexp
from tensel.functional._math import mul as mul
from tensel.functional._math import nan_to_num as nan_to_num
from tensel.functional._math import neg as neg
from tensel.functional._math import positive as positive
from tensel.functional._math import pow as pow
from tensel.functional._math import rad2deg as rad2deg
from tensel.functional._math import reciprocal as reciprocal
from tensel.functional._math import remainder as remainder
from tensel.functional._math import round as round
from tensel.functional._math import rsqrt as rsqrt
from tensel.functional._math import sign as sign
from tensel.functional._math import sin as sin
from tensel.functional._math import sinh as sinh
from tensel.functional._math import sqrt as sqrt
from tensel.functional._math import square as square
from tensel.functional._math import sub as sub
from tensel.functional._math import tan as tan
from tensel.functional._math import tanh as tanh
from tensel.functional._math import trunc as trunc
from tensel.functional._normalization import batch_norm as batch_norm
from tensel.functional._normalization import group_norm as group_norm
from tensel.functional._normalization import instance_norm as instance_norm
from tensel.functional._normalization import layer_norm as layer_norm
from tensel.functional._normalization import local_response_norm as local_response_norm
from tensel.functional._random import bernoulli as bernoulli
from tensel.functional._random import multinomial as multinomial
from tensel.functional._random import normal as normal
from tensel.functional._random import normal_like as normal_like
from tensel.functional._random import rand as rand
from tensel.functional._random import rand_like as rand_like
from tensel.functional._random import randint as randint
from tensel.functional._random import randint_like as randint_like
from tensel.functional._random import randn as randn
from tensel.functional._random import randn_like as randn_like
from tensel.functional._random import random_choice as random_choice
from tensel.functional._reductions import argmax as argmax
from tensel.functional._reductions import argmin as argmin
from tensel.functional._reductions import cumsum as cumsum
from tensel.functional._reductions import max as max
from tensel.functional._reductions import min as min
from tensel.functional._reductions import reduce_l1 as reduce_l1
from tensel.functional._reductions import reduce_l2 as reduce_l2
from tensel.functional._reductions import reduce_log_sum_exp as reduce_log_sum_exp
from tensel.functional._reductions import reduce_max as reduce_max
from tensel.functional._reductions import reduce_mean as reduce_mean
from tensel.functional._reductions import reduce_min as reduce_min
from tensel.functional._reductions import reduce_prod as reduce_prod
from tensel.functional._reductions import reduce_sum as reduce_sum
from tensel.functional._reductions import reduce_sum_square as reduce_sum_square
from tensel.functional._reductions import reduce_variance as reduce_variance
from tensel.functional._reductions import topk as topk
from tensel.functional._shaping import atleast_1d as atleast_1d
from tensel.functional._shaping import atleast_2d as atleast_2d
from tensel.functional._shaping import atleast_3d as atleast_3d
from tensel.functional._shaping import broadcast_to as broadcast_to
from tensel.functional._shaping import clone as clone
from tensel.functional._shaping import concat as concat
from tensel.functional._shaping import flip as flip
from tensel.functional._shaping import fliplr as fliplr
from tensel.functional._shaping import flipud as flipud
from tensel.functional._shaping import movedim as movedim
from tensel.functional._shaping import narrow as narrow
from tensel.functional._shaping import pad as pad
from tensel.functional._shaping import permute as permute
from tensel.functional._shaping import ravel as ravel
from tensel.functional._shaping import reshape as reshape
from tensel.functional._shaping import split as split
from tensel.functional._shaping import squeeze as squeeze
from tensel.functional._shaping import stack as stack
from tensel.functional._shaping import tile as tile
from tensel.functional._shaping import transpose as transpose
from tensel.functional._shaping import tril as tril
from tensel.functional._shaping import triu as triu
from tensel.functional._shaping import unsqueeze as unsqueeze
from tensel.functional._spectral import blackman_window as blackman_window
from tensel.functional._spectral import hamming_window as hamming_window
from tensel.functional._spectral import hann_window as hann_window
from tensel.functional._spectral import stft as stft
from tensel.functional._tensor import FunctionalTensor as FunctionalTensor
from tensel.functional._windows import avg_pool1d as avg_pool1d
from tensel.functional._windows import avg_pool2d as avg_pool2d
from tensel.functional._windows import avg_pool3d as avg_pool3d
from tensel.functional._windows import conv1d as conv1d
from tensel.functional._windows import conv2d as conv2d
from tensel.functional._windows import conv3d as conv3d
from tensel.functional._windows import conv_transpose1d as conv_transpose1d
from tensel.functional._windows import conv_transpose2d as conv_transpose2d
from tensel.functional._windows import conv_transpose3d as conv_transpose3d
from tensel.functional._windows import max_pool1d as max_pool1d
from tensel.functional._windows import max_pool2d as max_pool2d
from tensel.functional._windows import max_pool3d as max_pool3d

cat = concat

# Sentis's names word by word, where PyTorch spells them otherwise.
a_range = arange
add_bmm = addbmm
arg_max = argmax
arg_min = argmin
at_least_1d = atleast_1d
at_least_2d = atleast_2d
at_least_3d = atleast_3d
avg_pool_1d = avg_pool1d
avg_pool_2d = avg_pool2d
avg_pool_3d = avg_pool3d
conv_1d = conv1d
conv_2d = conv2d
conv_3d = conv3d
conv_transpose_1d = conv_transpose1d
conv_transpose_2d = conv_transpose2d
conv_transpose_3d = conv_transpose3d
cum_sum = cumsum
deg_2_rad = deg2rad
f_mod = fmod
flip_lr = fliplr
flip_ud = flipud
hard_sigmoid = hardsigmoid
hard_swish = hardswish
is_finite = isfinite
is_inf = isinf
is_nan = isnan
lin_space = linspace
log_add_exp = logaddexp
log_space = logspace
mat_mul = matmul
max_pool_1d = max_pool1d
max_pool_2d = max_pool2d
max_pool_3d = max_pool3d
move_dim = movedim
non_zero = nonzero
p_relu = prelu
r_sqrt = rsqrt
rad_2_deg = rad2deg
rand_int = randint
rand_int_like = randint_like
rand_n = randn
rand_n_like = randn_like
top_k = topk
tri_l = tril
tri_u = triu

# Type checkers take the same names from the imports above, where `as` marks each as public.
if not _typing.TYPE_CHECKING:
    __all__ = [name for name in dir() if not name.startswith("_")]
