"""All that is particular to DeepSeek Harness (dsh), apart from its presets.

`dialect` lies below the session package, which consults it. The other modules lie above the drivers.
"""
