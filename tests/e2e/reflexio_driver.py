"""Runs in Reflexio's own environment. Each input line calls a method of its client; each output line is the result."""

import json
import sys

from pydantic_core import to_jsonable_python
from reflexio import ReflexioClient

url, key = json.loads(sys.stdin.readline())
client = ReflexioClient(api_key=key, url_endpoint=url)
for line in sys.stdin:
    method, arguments = json.loads(line)
    if method == "set_config":
        # It takes the object that get_config returned, which JSON cannot carry.
        arguments["config"] = type(client.get_config())(**arguments["config"])
    try:
        result = {"value": to_jsonable_python(getattr(client, method)(**arguments))}
    except Exception as error:
        result = {"error": f"{error} {getattr(getattr(error, 'response', None), 'text', '')}"}
    print(json.dumps(result), flush=True)
