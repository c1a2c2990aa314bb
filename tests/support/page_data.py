"""What `report.html` holds, read without a browser."""

import json
import re


def places(ran):
    """For each cause and each scenario: all the text of its diffs, and its commands."""
    page = (ran.out / "report.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
    for place in (*data["causes"], *data["scenarios"]):
        numbers = [one[name] for one in place["failures"] for name in ("divergence", "diff")]
        rows = (row for number in numbers if number is not None for row in data["tables"][number])
        yield "\n".join("".join(side or ()) for _, *sides in rows for side in sides), place["commands"]
