"""Numba kernels for float32 arrays on one thread: the policy head, and the arithmetic that all other kernels use."""

from typing import Any

import numpy as np
from numba.core import codegen, config

from inherited_learned.kernels import lanes
from inherited_learned.kernels.compiling import compiler
from inherited_learned.kernels.lanes import (
    WIDTH,
    clip,
    hashed,
    larger,
    power_of_two,
    put,
    spread,
    take,
    tile_product,
    total,
    where_negative,
    widest_vectors,
)

# Not `fastmath=True`: that would let the compiler assume there are no NaNs, and hide a diverging run.
_OPTIONS: dict[str, Any] = {
    "sources": (__file__, lanes.__file__),
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
kernel = compiler(**_OPTIONS)
inlined = compiler(inline="always", **_OPTIONS)
# These cannot allocate, and so need not count references to each view of an array.
lean_kernel = compiler(_nrt=False, **_OPTIONS)

F = np.float32
BLOCK = 96  # rows that go through several products together, while they are in the cache
# Numba compiles for this processor, unless NUMBA_CPU_FEATURES describes another.
WIDE_REGISTERS = "+avx512f" in (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
# A tile's sums stay in the registers, and a taller one reads `right` less often. Its shape changes no result.
_TALL, _STRIP, _SHORT = (8, WIDTH, 4) if WIDE_REGISTERS else (6, WIDTH // 2, 2)
_tall_tile, _short_tile = tile_product(_TALL, _STRIP), tile_product(_SHORT, WIDTH)


@inlined
def tanh(x: Any) -> Any:
    """A minimax rational fit on [-9, 9], good to 2e-8 before rounding. Unlike libm's tanh, it vectorises."""
    x = clip(x, F(9))
    u = x * x
    above = F(1) + u * (F(0.1338032098) + u * (F(3.494762342e-3) + u * (F(2.05961461e-5) + u * F(1.333813763e-8))))
    below = F(1) + u * (F(0.467136384) + u * (F(2.587380731e-2) + u * (F(3.284310926e-4) + u * F(7.769492295e-7))))
    return x * above / below


@inlined
def sigmoid(x: Any) -> Any:
    """The logistic function, by way of `tanh`."""
    return F(0.5) + F(0.5) * tanh(F(0.5) * x)


@inlined
def exp(x: Any) -> Any:
    """Of lanes up to 0, good to 3e-7. It stops at e⁻³⁰: products of less become denormal, and very slow."""
    x = larger(x, F(-30))
    shifted = x * F(1.442695041) + F(1.5 * 2**23)
    whole = shifted - F(1.5 * 2**23)
    r = (x - whole * F(0.693359375)) + whole * F(2.12194440e-4)
    series = F(1 / 2) + r * (F(1 / 6) + r * (F(1 / 24) + r * (F(1 / 120) + r * F(1 / 720))))
    return power_of_two(shifted) * (F(1) + r * (F(1) + r * series))


@inlined
def add_to(matrix: np.ndarray, i: int, j: int, value: Any) -> None:
    """Add a vector of lanes to row `i`, from column `j` on."""
    put(matrix, i, j, take(matrix, i, j) + value)


@lean_kernel
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, add: bool) -> None:
    """`out[: len(left)] (+)= left @ right`. The rows of `right` and `out` are adjacent items, in whole lanes.

    BLAS would repack both sides in every call, and does not use the widest registers on every processor.
    """
    tall = len(left) // _TALL * _TALL
    for j in range(0, right.shape[1], WIDTH):
        for strip in range(j, j + WIDTH, _STRIP):
            for i in range(0, tall, _TALL):
                _tall_tile(left, right, out, i, strip, add)
        for i in range(tall, len(left), _SHORT):
            _short_tile(left, right, out, i, j, add)


@lean_kernel
def fill_normal(seed: int, start: int, out: np.ndarray) -> None:
    """Standard normal numbers that depend only on `seed`, `start` and their position, for an array of even length.

    Box and Muller's method on the two halves of a hash, with series that vectorise. None lies beyond ±4.9.
    """
    widest_vectors()
    half, i32 = len(out) // 2, np.int32
    cosines, sines = out[:half], out[half:]
    for i in range(half):
        bits = i32(hashed(start + i, seed))
        pattern = i32(F((F(i32(bits & 0xFFFF)) + F(0.5)) * F(2**-16)).view(np.int32))
        exponent = i32(i32(pattern - 0x3F3504F3) >> 23)  # leaves a mantissa between √½ and √2
        mantissa = F(i32(pattern - i32(exponent << 23)).view(np.float32))
        r = (mantissa - F(1)) / (mantissa + F(1))
        radius = np.sqrt(F(-1.3862944) * F(exponent) - r * (F(4) + r * r * (F(4 / 3) + r * r * F(0.8))))
        angle = (F(i32(bits >> 16)) + F(0.5)) * F(np.pi / 2**16)  # half of the whole angle
        u = angle * angle
        sine = angle * (F(1) + u * (F(-1 / 6) + u * (F(1 / 120) + u * (F(-1 / 5040) + u * F(1 / 362880)))))
        cosine = F(1) + u * (F(-1 / 2) + u * (F(1 / 24) + u * (F(-1 / 720) + u * F(1 / 40320))))
        cosines[i], sines[i] = radius * (F(1) - F(2) * sine * sine), radius * F(2) * sine * cosine


@kernel
def dropout(values: np.ndarray, rate: float, seed: int, out: np.ndarray) -> None:
    """Inverted dropout of a flat array. The mask is a hash of `seed` and the position, so it is never stored."""
    threshold, scale = np.uint32(rate * 2**32), F(1 / (1 - rate))
    widest_vectors()
    for i in range(len(values)):
        out[i] = values[i] * (scale if hashed(i, seed) >= threshold else F(0))


@lean_kernel
def head_forward(
    states: np.ndarray, w_in: np.ndarray, b_in: np.ndarray, w_out: np.ndarray, hidden: np.ndarray, out: np.ndarray
) -> None:
    """`hidden = relu(states @ w_in + b_in)` and `out = hidden @ w_out.T`."""
    for first in range(0, len(states), BLOCK):
        multiply(states[first : first + BLOCK], w_in, hidden[first:], False)
        for i in range(first, min(first + BLOCK, len(states))):
            for j in range(0, hidden.shape[1], WIDTH):
                put(hidden, i, j, larger(take(hidden, i, j) + take(b_in, 0, j), F(0)))
            for k in range(len(w_out)):
                dot = spread(F(0))
                for j in range(0, hidden.shape[1], WIDTH):
                    dot = dot + take(hidden, i, j) * take(w_out, k, j)
                out[i, k] = total(dot)


@lean_kernel
def head_backward(
    d_out: np.ndarray,
    states: np.ndarray,
    w_in: np.ndarray,  # (out, in), the transpose of the forward pass's
    w_out: np.ndarray,
    hidden: np.ndarray,  # overwritten with the gradient of `states`
    d_hidden: np.ndarray,  # scratch: (BLOCK, width)
    d_w_in: np.ndarray,  # these three are added to
    d_b_in: np.ndarray,
    d_w_out: np.ndarray,
) -> None:
    """The gradients of `head_forward`."""
    zero = spread(F(0))
    for first in range(0, len(states), BLOCK):
        given, block = d_out[first : first + BLOCK], hidden[first : first + BLOCK]
        multiply(given.T, block, d_w_out, True)
        multiply(given, w_out, d_hidden, False)
        for i in range(len(block)):
            for j in range(0, block.shape[1], WIDTH):
                passed = where_negative(zero - take(block, i, j), take(d_hidden, i, j), zero)
                put(d_hidden, i, j, passed)
                add_to(d_b_in, 0, j, passed)
        multiply(d_hidden[: len(block)].T, states[first:], d_w_in, True)
        multiply(d_hidden[: len(block)], w_in, block, False)
