"""Trains and exports firewatchd's detector."""

import os

# Both libraries read these once, on import, and would otherwise report usage or download files.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["YOLO_OFFLINE"] = "1"

# Before Ultralytics, which would limit torch to one thread.
import torch  # noqa: F401

CLASSES = ("fire", "smoke")
FIRE, SMOKE = range(len(CLASSES))
STRIDES = (8, 16, 32)
PAD_GREY = 114
NMS_IOU = 0.5
"""Fire and smoke have no sharp outline, so two boxes on one overlap less than the usual 0.7."""
