from ._moabb import as_moabb_dataset
from ._motor_imagery import make_motor_imagery
from ._reaching import make_reaching
from ._trajectories import blend_assistance, cut_reaches

__all__ = [
    "as_moabb_dataset",
    "blend_assistance",
    "cut_reaches",
    "make_motor_imagery",
    "make_reaching",
]
