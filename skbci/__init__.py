from .imagery import *
from .kinematics import *
