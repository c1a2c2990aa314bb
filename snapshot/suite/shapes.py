"""The shapes are in `base`, so that `formats` can declare keys too. Import them from there."""

from snapshot.base.shapes import *  # noqa: F403
