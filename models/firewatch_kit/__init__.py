"""Trains and exports firewatchd's detector, and fits its verifier's head."""

import os

# ONNX Runtime and Ultralytics read these on import, and would otherwise use the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["YOLO_OFFLINE"] = "1"

# Importing Ultralytics first would limit PyTorch to one thread.
import torch  # noqa: F401

CLASSES = ("fire", "smoke")
FIRE, SMOKE = range(len(CLASSES))
STRIDES = (8, 16, 32)
PAD_GREY = 114
NMS_IOU = 0.5
"""Fire and smoke have no sharp outline, so duplicate boxes overlap less than the usual 0.7."""
