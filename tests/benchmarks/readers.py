"""Speed and peak memory of the file readers: python -m tests.benchmarks.readers FORMAT [MEGABYTES]"""

import json
import resource
import sys
import tempfile
import time

from apps.streams.readers.files import read_file

TEXT = "My rear brake squeals since the last service. " * 14
ATTRIBUTES = [{"key": key, "value": {"stringValue": TEXT}} for key in ("input.value", "output.value")]
# Each @ becomes the row's number, and each # the number of its session.
SPAN = json.dumps(
    {"id": "@", "span_id": "@", "root_span_id": "#", "created": "2026-12-01T09:00:00Z", "input": TEXT, "output": TEXT}
)
OTLP = json.dumps({"traceId": "a" * 16 + "#", "spanId": "@", "startTimeUnixNano": "1" * 19, "attributes": ATTRIBUTES})
MESSAGES = [{"role": "user", "content": "@ " + TEXT}, {"role": "assistant", "content": TEXT}]
FORMATS = {
    "jsonl": ("", SPAN, "\n", ""),
    "array": ("[", SPAN, ",", "]"),
    "otlp": ('{"resourceSpans":[{"resource":{},"scopeSpans":[{"spans":[', OTLP, ",", "]}]}]}"),
    "chat": ("", json.dumps({"session_id": "#", "messages": MESSAGES}), "\n", ""),
    "csv": ("session_id,timestamp,question,answer\n", f"#,2026-12-01T09:00:00Z,{TEXT},{TEXT}", "\n", ""),
}


def main(name, megabytes="1000"):
    opening, row, separator, closing = FORMATS[name]
    with tempfile.TemporaryFile() as file:
        file.write(opening.encode())
        for number in range(1, int(megabytes) * 10**6 // len(row)):
            text = row.replace("@", f"{number:016}").replace("#", f"{number // 5:016}")
            file.write((separator * (number > 1) + text).encode())
        file.write(closing.encode())
        started = time.process_time()
        count = sum("unreadable" not in record["native"] for record in read_file(file, now=time.time()).records)
        seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name}, {megabytes} MB: {count:,} records, {count / seconds:,.0f} per CPU second, peak {peak:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
