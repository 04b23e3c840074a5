"""The four actions, and the phase machine that keeps them in a plausible order."""

from enum import IntEnum


class Action(IntEnum):
    """What the selector did with a window."""

    #: The window comes after the decision.
    UNREAD = -1
    #: Leave the window out.
    DISCARD = 0
    #: Keep it, as the start of the imagery.
    ONSET = 1
    #: Keep it.
    SUSTAIN = 2
    #: Keep it, and decide.
    OFFSET = 3


WAITING, STARTING, HOLDING, DONE = range(4)

# Rows are phases; columns are Discard, Onset, Sustain and Offset.
LEGAL = (
    (True, True, False, False),
    (True, True, True, False),
    (True, False, True, True),
    (True, False, False, False),
)
# Illegal actions have a next phase too, for the ablation without the mask.
NEXT_PHASE = (
    (WAITING, STARTING, HOLDING, DONE),
    (STARTING, STARTING, HOLDING, DONE),
    (HOLDING, HOLDING, HOLDING, DONE),
    (DONE, DONE, DONE, DONE),
)
