"""The sum of products that both the filter bank and the predictor are made of."""

from amaranth.hdl import Module, Shape, Value
from amaranth.lib import data
from amaranth.lib.wiring import In

from sparserx.hdl.coded.shape import CodedShape
from sparserx.hdl.coded.tables import Tables
from sparserx.hdl.multipliers import Multipliers
from sparserx.hdl.primitives import count
from sparserx.hdl.reload import LOAD
from sparserx.hdl.sums import SumOfProducts


class WeightedSum(SumOfProducts):
    """Sums `values` times each band's weights in turn, which are the shape's table `name`.

    Ports: those of `SumOfProducts`, and
        load (in, `LOAD`): writes the weights of a reloadable build.
    """

    def __init__(
        self,
        shape: CodedShape,
        name: str,
        multipliers: Multipliers,
        *,
        values: data.ArrayLayout,
        weight: Shape,
        sum_bits: int,
        delay: int,
    ) -> None:
        rows, lanes = shape.own_tables[name].shape

        def weights(m: Module, reads: Value, phase: Value) -> list[Value]:
            row, _ = count(m, rows, reads, "row")
            return Tables(m, shape, self.load).look_up(name, weight, row)

        sizes = {"lanes": lanes, "sum_bits": sum_bits, "delay": delay}
        super().__init__(weights, multipliers, values=values, load=In(LOAD), **sizes)
