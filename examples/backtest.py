"""Back-test the monitor beside textbook methods, with only healthy runs to learn from."""

import tefd_bayes as tb
from tefd_bayes.evaluation import as_markdown, evaluate

result = evaluate(tb.datasets.load_sample().without_training_faults())

print(as_markdown(result.summary()[["detection_rate", "false_alarm_rate", "delay", "f1"]]))
print()
print(as_markdown(result.per_fault()[["detection_rate", "delay", "onset_error"]]))
