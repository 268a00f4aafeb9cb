"""Trains and exports firewatchd's detector."""

import os

# Both libraries read these once, on import, and would otherwise report usage or download files.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["YOLO_OFFLINE"] = "1"

# Before Ultralytics, which would limit torch to one thread.
import torch  # noqa: F401

CLASSES = ("fire", "smoke")
SMOKE = CLASSES.index("smoke")
INPUT_SIDE = 640
STRIDES = (8, 16, 32)
PAD_GREY = 114
