"""A vector type for Numba kernels: `WIDTH` float32 values, one for each of as many units or sequences.

The compiler will not keep a product's sums in registers by itself, and its loops over short rows are slow. With this
type a kernel reads as if it handled one number. LLVM maps it onto whatever registers the processor has.
Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32
TILE = 4  # `add_dots` takes this many rows of each side

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_Typed = tuple[Any, Callable]


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


LANES = _Lanes()


def _shuffled(builder: Any, first: Any, second: Any, places: range | list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(places)), list(places)))


def _spread(builder: Any, value: Any, vector: Any = _VECTOR) -> Any:
    if value.type == vector:
        return value
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return _shuffled(builder, first, first, [0] * vector.count)


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any, vector: Any = _VECTOR) -> Any:
    """Where a row of a C-contiguous array starts, if each row is one `vector`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row], source_etype=vector)


@intrinsic
def load(typing: Any, rows: Any, row: Any) -> _Typed:
    """One row of an array that is `WIDTH` wide."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, rows, *values), align=4, typ=_VECTOR)

    return LANES(rows, types.intp), generate


@intrinsic
def store(typing: Any, rows: Any, row: Any, value: Any) -> _Typed:
    """Write one row of an array that is `WIDTH` wide."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, rows, *values[:2]), align=4)

    return types.none(rows, types.intp, LANES), generate


def _place(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> Any:
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), indices)


def _read(builder: Any, place: Any, vector: Any = _VECTOR) -> Any:
    return builder.load(builder.bitcast(place, vector.as_pointer()), align=4, typ=vector)


def _write(builder: Any, place: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(place, value.type.as_pointer()), align=4)


@intrinsic
def take(typing: Any, matrix: Any, i: Any, j: Any) -> _Typed:
    """`matrix[i, j : j + WIDTH]`, whose items must be adjacent."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(builder, _place(context, builder, matrix, *values))

    return LANES(matrix, types.intp, types.intp), generate


@intrinsic
def put(typing: Any, matrix: Any, i: Any, j: Any, value: Any) -> _Typed:
    """Write the lanes to row `i`, from column `j` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _write(builder, _place(context, builder, matrix, *values[:3]), values[3])

    return types.none(matrix, types.intp, types.intp, LANES), generate


@intrinsic
def prefetch(typing: Any, matrix: Any, i: Any, j: Any) -> _Typed:
    """Ask for the cache line of `matrix[i, j]` ahead of its use. Any place is safe to ask for."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word, place = ir.IntType(32), builder.bitcast(_place(context, builder, matrix, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [place.type, word, word, word])
        to_read, into_second_level, as_data = word(0), word(2), word(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, to_read, into_second_level, as_data])

    return types.none(matrix, types.intp, types.intp), generate


def tile_product(height: int, width: int) -> Callable:
    """Makes `out[i : i + height, j : j + width] (+)= left[i : i + height] @ right[:, j : j + width]`.

    Rows beyond the end of `left` repeat its last.
    """
    strip = ir.VectorType(ir.FloatType(), width)

    @intrinsic
    def tile(typing: Any, left: Any, right: Any, out: Any, i: Any, j: Any, add: Any) -> _Typed:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            count, depth = cgutils.unpack_tuple(builder, context.make_array(left)(context, builder, values[0]).shape)
            rows = [values[3]]
            while len(rows) < height:
                following = builder.add(rows[-1], cgutils.intp_t(1))
                rows.append(builder.select(builder.icmp_signed("<", following, count), following, rows[-1]))
            places = [_place(context, builder, out, values[2], row, values[4]) for row in rows]
            sums = [cgutils.alloca_once_value(builder, strip(None)) for _ in rows]
            with cgutils.for_range(builder, depth) as loop:
                vector = _read(builder, _place(context, builder, right, values[1], loop.index, values[4]), strip)
                for row, so_far in zip(rows, sums, strict=True):
                    factor = builder.load(_place(context, builder, left, values[0], row, loop.index))
                    term = builder.fmul(_spread(builder, factor, strip), vector, flags=["contract"])
                    builder.store(builder.fadd(builder.load(so_far), term, flags=["contract"]), so_far)
            with builder.if_then(values[5]):
                for place, so_far in zip(places, sums, strict=True):
                    builder.store(builder.fadd(builder.load(so_far), _read(builder, place, strip)), so_far)
            for place, so_far in zip(places, sums, strict=True):
                _write(builder, place, builder.load(so_far))

        return types.none(left, right, out, types.intp, types.intp, types.boolean), generate

    return tile


@intrinsic
def spread(typing: Any, value: Any) -> _Typed:
    """One number in every lane."""
    return LANES(types.float32), lambda context, builder, signature, values: _spread(builder, values[0])


@intrinsic
def where_negative(typing: Any, test: Any, then: Any, otherwise: Any) -> _Typed:
    """In each lane, `then` if `test` is negative, and `otherwise` if not."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", values[0], _VECTOR(None)), *values[1:])

    return LANES(LANES, LANES, LANES), generate


def _larger(builder: Any, first: Any, second: Any) -> Any:
    """A NaN in `first` is passed on."""
    return builder.select(builder.fcmp_ordered("<", first, second), second, first)


def _added(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second)


@intrinsic
def larger(typing: Any, first: Any, second: Any) -> _Typed:
    """In each lane, the larger of `first` and the number `second`. A NaN is passed on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _larger(builder, values[0], _spread(builder, values[1]))

    return LANES(LANES, second), generate


@intrinsic
def clip(typing: Any, value: Any, limit: Any) -> _Typed:
    """To ±`limit`, for lanes or for one number. A NaN stays one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        high = _spread(builder, values[1]) if value == LANES else values[1]
        raised = _larger(builder, values[0], builder.fneg(high))
        return builder.select(builder.fcmp_ordered("<", high, raised), high, raised)

    return value(value, types.float32), generate


def _across(combine: Callable) -> Callable:
    @intrinsic
    def reduced(typing: Any, value: Any) -> _Typed:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector = values[0]
            while (half := vector.type.count // 2) > 0:
                vector = combine(builder, *(_shuffled(builder, vector, vector, range(k, k + half)) for k in (0, half)))
            return builder.extract_element(vector, ir.IntType(32)(0))

        return types.float32(LANES), generate

    return reduced


total, largest = _across(_added), _across(_larger)


@intrinsic
def power_of_two(typing: Any, shifted: Any) -> _Typed:
    """2ⁿ, from the whole number n plus 1.5 × 2²³, which leaves n in the lowest bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), WIDTH)
        exponent = builder.add(builder.bitcast(values[0], words), words([127] * WIDTH))
        return builder.bitcast(builder.shl(exponent, words([23] * WIDTH)), _VECTOR)

    return LANES(LANES), generate


@intrinsic
def add_dots(typing: Any, tiles: Any, tile: Any, left: Any, i: Any, right: Any, j: Any) -> _Typed:
    """`tiles[tile] += (left[i : i + TILE] @ right[j : j + TILE].T).ravel()`."""
    half = WIDTH // 2

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def halves(kind: Any, array: Any, first: Any) -> list[list[Any]]:
            places = (_row(context, builder, kind, array, builder.add(first, cgutils.intp_t(k))) for k in range(TILE))
            rows = [builder.load(place, align=4, typ=_VECTOR) for place in places]
            return [[_shuffled(builder, row, row, range(at, at + half)) for at in (0, half)] for row in rows]

        lefts, rights = halves(left, *values[2:4]), halves(right, *values[4:])
        sums = [
            builder.fadd(
                *(builder.fmul(x, y, flags=["contract"]) for x, y in zip(a, b, strict=True)), flags=["contract"]
            )
            for a in lefts
            for b in rights
        ]
        # Adding neighbouring lanes of two vectors at a time takes a quarter of the work of summing each alone.
        while len(sums) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=True)
            sums = [builder.fadd(*(_shuffled(builder, *pair, range(k, WIDTH, 2)) for k in (0, 1))) for pair in pairs]
        place = _row(context, builder, tiles, values[0], values[1], sums[0].type)
        builder.store(builder.fadd(builder.load(place, align=4, typ=sums[0].type), sums[0]), place, align=4)

    return types.none(tiles, types.intp, left, types.intp, right, types.intp), generate


@intrinsic
def hashed(typing: Any, position: Any, seed: Any) -> _Typed:
    """MurmurHash3's finaliser. Numba's own arithmetic would widen it to 64 bits, which vectorise badly."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(32)
        x = builder.add(builder.mul(values[0], word(0x9E3779B1)), values[1])
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            x = builder.mul(builder.xor(x, builder.lshr(x, word(shift))), word(factor))
        return x

    return types.uint32(types.uint32, types.uint32), generate


@intrinsic
def widest_vectors(typing: Any) -> _Typed:
    """Lets the calling kernel's own loops use 512-bit registers, which LLVM avoids unless it is asked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite's `add` knows no such name

    return types.none(), generate


def _define(operation: Callable, instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Callable:
        return lambda first, second: LANES if {first, second} - {types.float32} == {LANES} else None

    @lower_builtin(operation, _Lanes, _Lanes)
    @lower_builtin(operation, _Lanes, types.float32)
    @lower_builtin(operation, types.float32, _Lanes)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*(_spread(builder, value) for value in values), flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
