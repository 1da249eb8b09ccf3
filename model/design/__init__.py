"""The Design and its parts."""

from sparserx.model.design.adc import Adc
from sparserx.model.design.core import Core
from sparserx.model.design.design import Design
from sparserx.model.design.front_end import Filter, FrontEnd
from sparserx.model.design.problem import Problem
from sparserx.model.design.signal import Prior, Signal

__all__ = ["Adc", "Core", "Design", "Filter", "FrontEnd", "Prior", "Problem", "Signal"]
