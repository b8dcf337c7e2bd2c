# A trial: /livez always passes. What would have happened is in the log and in stillalive_deaths_total.
mode: observe

app:
  url: http://127.0.0.1:3000/api/health/live

log:
  format: json
