# The one setting that has no default. Check a file with: stillalive check-config --config FILE
app:
  url: http://127.0.0.1:3000/api/health/live
