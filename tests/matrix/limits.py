"""The scaled limits that every case runs with, in seconds."""

HUNG_AFTER = 5
STUCK_AFTER = 10
START_WITHIN = 10
APP_INTERVAL = 1
SAMPLING = 1  # The sidecar looks at the sockets once a second.
SLACK = 1  # The polling of /livez, and scheduling.

ALLOWANCE = APP_INTERVAL + SAMPLING + SLACK
LIMIT_OF_REASON = {"hung": HUNG_AFTER, "stuck": STUCK_AFTER, "gone": START_WITHIN}
# A condition lasts so long that a rule fooled by it reaches any of its limits.
HOLD = max(LIMIT_OF_REASON.values()) + ALLOWANCE + 2

SETTINGS = {
    "liveness.hung_after": f"{HUNG_AFTER}s",
    "liveness.stuck_after": f"{STUCK_AFTER}s",
    "liveness.start_within": f"{START_WITHIN}s",
    "app.interval": f"{APP_INTERVAL}s",
}
