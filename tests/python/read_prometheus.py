"""Prints the samples of a page in Prometheus's text format, as its own client library reads them."""

import json
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

families = list(text_string_to_metric_families(Path(sys.argv[1]).read_text()))
assert len({family.name for family in families}) == len(families)
print(json.dumps([[it.name, family.type, it.labels, it.value] for family in families for it in family.samples]))
