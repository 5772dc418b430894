reports:
  "*.report.html":
    display: "The report"
  "*.summary.csv":
    display: "Benchmark summary"
  "versions.json":
    display: "Versions, models and parameters"
