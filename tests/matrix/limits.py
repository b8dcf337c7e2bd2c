"""The scaled times that every cell runs with, in seconds."""

SPEED = 5  # A second here stands for five in a cluster.

HUNG_AFTER = 6
STUCK_AFTER = 18
START_WITHIN = 18
GIVE_UP_AFTER = 45
UNANSWERED_AFTER = 12
JITTER = 1.25  # The most by which the sidecar stretches give_up_after.

# Limits of minutes are cut further than by SPEED, so that a cell ends in about a minute.
SETTINGS = {
    "liveness.hung_after": f"{HUNG_AFTER}s",
    "liveness.stuck_after": f"{STUCK_AFTER}s",
    "liveness.start_within": f"{START_WITHIN}s",
    "liveness.give_up_after": f"{GIVE_UP_AFTER}s",
}

WINDOW = 14  # The longest for which /livez may have to fail before the kubelet acts.
SLACK = 6  # An interval of the liveness route, a sample of the sockets, and scheduling.

# A live app's condition outlasts every limit but give_up_after, so a clock that runs wrongly restarts it.
HOLD = STUCK_AFTER + WINDOW + SLACK
# A hang that has lasted this long is missed.
MISSED_AFTER = GIVE_UP_AFTER * JITTER + WINDOW + SLACK
