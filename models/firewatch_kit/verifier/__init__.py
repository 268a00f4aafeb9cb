"""The verifier: a pretrained encoder and a small head, which judge the detector's candidates."""
