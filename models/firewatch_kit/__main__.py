"""The command line."""

import argparse
import json
import sys
from pathlib import Path

import onnx

from . import evaluate, network
from .dataset import read_split
from .export import export
from .gate import gate_boxes
from .quantise import quantise
from .train import train


def run_train(args: argparse.Namespace) -> None:
    train(args.data, args.start, args.out, args.minutes, args.batch)


def run_export(args: argparse.Namespace) -> None:
    samples = read_split(args.data, "train")
    onnx.save(export(network.load(args.weights)), args.out)
    int8 = args.out.with_stem(f"{args.out.stem}-int8")
    quantise(args.out, int8, samples)
    onnx.save(gate_boxes(onnx.load(int8)), int8.with_stem(f"{int8.stem}-gated"))


def run_eval(args: argparse.Namespace) -> None:
    if args.model.suffix != ".onnx":
        model = network.load(args.model)
        predict = evaluate.torch_predictor(network.bypass_block(model) if args.bypass else model)
    elif args.bypass:
        raise ValueError("--bypass needs a .safetensors checkpoint, not a graph")
    else:
        predict = evaluate.onnx_predictor(args.model)
    print(json.dumps(evaluate.evaluate(predict, read_split(args.data, "val"))))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m firewatch_kit")
    commands = parser.add_subparsers(required=True)
    data = argparse.ArgumentParser(add_help=False)
    data.add_argument("--data", type=Path, required=True, help="holds images/ and labels/")

    command = commands.add_parser("train", parents=[data], help="train, or resume a stopped run")
    command.add_argument("--start", type=Path, required=True, help="our or stock YOLOv8n weights")
    command.add_argument("--out", type=Path, required=True, help="the run's folder")
    command.add_argument("--minutes", type=float, required=True)
    command.add_argument("--batch", type=int, default=16)
    command.set_defaults(run=run_train)

    command = commands.add_parser("export", parents=[data], help="write FP32 and INT8 graphs")
    command.add_argument("weights", type=Path)
    command.add_argument("out", type=Path, help="NAME.onnx; the INT8 graphs go beside it")
    command.set_defaults(run=run_export)

    command = commands.add_parser("eval", parents=[data], help="score a model on the val split")
    command.add_argument("model", type=Path, help="a .safetensors or .onnx file")
    command.add_argument("--bypass", action="store_true", help="leave the attention block out")
    command.set_defaults(run=run_eval)

    args = parser.parse_args()
    try:
        args.run(args)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
