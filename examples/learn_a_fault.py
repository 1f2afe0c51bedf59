"""Watch a stream, meet a fault that is new, name it, and know it the next time."""

import tefd_bayes as tb

data = tb.datasets.load_sample()
known = data.train.only("normal", "A feed loss", "reactor coolant valve sticks")
monitor = tb.FaultMonitor().fit(known.tables, known.labels)


def watch(table):
    stream = monitor.stream()
    for start in range(0, len(table), 20):  # an hour of rows at a time
        for notice in stream.push(table[start : start + 20]).notices:
            event = notice.event
            print(
                f"  {table.index[notice.position]} {notice.what}: {event.fault}", event.sensors[:2]
            )


first, second = data.train.only("C header pressure loss").tables
print("The first time:")
watch(first)
monitor.learn(first, "C header pressure loss")
print("The second time:")
watch(second)
