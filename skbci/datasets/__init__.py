from ._motor_imagery import make_motor_imagery
from ._reaching import make_reaching
