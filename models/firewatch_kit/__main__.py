"""The command line."""

import argparse
import json
import logging
import math
import sys
from pathlib import Path

import onnx
import torch

from . import STRIDES, evaluate, lighting, network, predict, schedule
from .checkpoint import Checkpoint
from .dataset import read_labels, read_split
from .export import export
from .gate import gate_boxes
from .network import Design
from .precision import to_fp16
from .quantise import quantise
from .train import Plan, train
from .trainer import RATE
from .verifier import head
from .verifier.encoder import load_encoder
from .verifier.evaluate import score_verifier
from .verifier.examples import make_examples

DEFAULT_SIDE = 512
SIDES = range(64, 2049, STRIDES[-1])
BACKBONE_LAYERS = 10


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)


def side(text: str) -> int:
    if int(text) not in SIDES:
        raise argparse.ArgumentTypeError(f"must be a multiple of {SIDES.step} up to {SIDES[-1]}")
    return int(text)


def device(text: str) -> str:
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    name = {"auto": usable[:2][-1], "cuda": "cuda:0"}.get(text, text)
    if name not in usable:
        raise argparse.ArgumentTypeError(f"this machine has only {', '.join(usable)}")
    return name


def run_train(args: argparse.Namespace) -> None:
    if not (args.epochs or args.minutes):
        raise ValueError("say how long to train, with --epochs or --minutes")
    if args.batch < 2:
        raise ValueError("--batch must be at least 2, for batch norm")
    if args.freeze and not args.start:
        raise ValueError("--freeze needs trained weights from --start")
    start = args.start and Checkpoint.read(args.start)
    usual = start.design if start else Design()
    design = Design(args.family or usual.family, args.scale or usual.scale, args.plain)
    size = args.size or (start.side if start and start.is_from_kit else DEFAULT_SIDE)
    names = ("epochs", "minutes", "batch", "rate", "freeze", "teacher")
    options = {name: vars(args)[name] for name in names}
    plan = Plan(args.out, design, start, size, device=args.device, **options)
    train(plan, read_split(args.data, "train", schedule.widest_canvas(size)))


def run_export(args: argparse.Namespace) -> None:
    if args.out.suffix != ".onnx":
        raise ValueError(f"the graph's name must end in .onnx, unlike {args.out}")
    stored = Checkpoint.read(args.weights)
    size = args.size or stored.side
    samples = read_labels(args.data, "train", size)
    graph, stem = export(stored, size), args.out.stem
    args.out.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(graph, args.out)
    onnx.save(to_fp16(graph), args.out.with_stem(f"{stem}-fp16"))
    quantise(args.out, int8 := args.out.with_stem(f"{stem}-int8"), samples, size)
    onnx.save(gate_boxes(onnx.load(int8)), args.out.with_stem(f"{stem}-int8-gated"))


def load_detector(path: Path, size: int | None, bypass: bool = False) -> predict.Detector:
    if path.suffix != ".onnx":
        stored = Checkpoint.read(path)
        model = network.bypass_block(stored.model()) if bypass else stored.model()
        return predict.from_network(model, size or stored.side)
    if bypass:
        raise ValueError("--bypass needs a .safetensors checkpoint, not a graph")
    return predict.from_graph(path, size)


def run_eval(args: argparse.Namespace) -> None:
    detector = load_detector(args.model, args.size, args.bypass)
    samples = read_split(args.data, "val", detector.side)
    alter = lighting.ALTERATIONS[args.lighting]
    scores = evaluate.Scores([detector.detect(alter(s.picture())) for s in samples], samples)
    if args.plot:
        evaluate.plot({args.model.stem: scores}, args.plot)
    print(json.dumps(scores.summary(args.confidence)))


def run_fit_verifier(args: argparse.Namespace) -> None:
    if args.out.suffix != ".onnx":
        raise ValueError(f"the head's name must end in .onnx, unlike {args.out}")
    start = args.start and head.Head.read(args.start)
    stored, encoder = Checkpoint.read(args.detector), load_encoder(args.encoder, args.device)
    if start:
        start.check_fits(encoder)
    size = args.size or stored.side
    samples = read_split(args.data, "train", schedule.widest_canvas(size))
    args.out.parent.mkdir(parents=True, exist_ok=True)
    examples = make_examples(samples, size, stored.model().to(args.device), encoder, args.crops)
    head.fit(examples, start).save(args.out)
    print(json.dumps(examples.counts()))


def run_eval_verifier(args: argparse.Namespace) -> None:
    fitted, encoder = head.Head.read(args.head), load_encoder(args.encoder, "cpu")
    fitted.check_fits(encoder)
    detector = load_detector(args.detector, args.size)
    samples = read_split(args.data, "val", schedule.widest_canvas(detector.side))
    alter = lighting.ALTERATIONS[args.lighting]
    for line in score_verifier(samples, alter, detector, args.confidence, encoder, fitted):
        print(json.dumps(line))


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="firewatch-kit")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    common = argparse.ArgumentParser(add_help=False)
    add = common.add_argument
    add("--data", type=Path, required=True, help="a YOLO data set's folder, or its data.yaml")
    add("--size", type=side, help=f"the input's long side; default: the model's, or {DEFAULT_SIDE}")

    training = argparse.ArgumentParser(add_help=False, parents=[common])
    add = training.add_argument
    add("--device", type=device, default="auto", help="cpu, cuda or cuda:N; default: a GPU if any")
    scoring = argparse.ArgumentParser(add_help=False, parents=[common])
    add = scoring.add_argument
    add("--lighting", choices=lighting.ALTERATIONS, default="colour", help="alter each picture")
    encoder_help = "verifier-encoder.onnx or, much faster on a GPU, facebook/dinov2-small"

    command = commands.add_parser("train", parents=[training], help="train a detector, or resume")
    command.set_defaults(run=run_train)
    add = command.add_argument
    add("--out", type=Path, required=True, help="the run's folder")
    add("--start", type=Path, help="our .safetensors or Ultralytics' .pt; default: from scratch")
    add("--epochs", type=positive)
    add("--minutes", type=positive, help="with --epochs too, whichever comes first")
    add("--family", choices=network.FAMILIES, help="default: that of --start, or yolov8")
    add("--scale", choices=network.SCALES, help="default: that of --start, or n")
    add("--plain", action="store_true", help="leave out AIFIRepBN, or CBAM, DBB and ConvNeXt V2")
    add("--batch", type=int, default=16)
    add("--rate", type=positive, default=RATE, help="the peak learning rate; default: %(default)s")
    add("--freeze", type=int, choices=range(BACKBONE_LAYERS + 1), default=0, metavar="LAYERS")
    add("--teacher", help="a DINOv2 model's folder or hub name, such as facebook/dinov2-small")

    command = commands.add_parser("export", parents=[common], help="write FP32, FP16 and INT8")
    command.set_defaults(run=run_export)
    command.add_argument("weights", type=Path)
    command.add_argument("out", type=Path, help="NAME.onnx; the other graphs go beside it")

    command = commands.add_parser("eval", parents=[scoring], help="score a detector")
    command.set_defaults(run=run_eval)
    add = command.add_argument
    add("model", type=Path, help="a .safetensors or .onnx file")
    add("--confidence", type=positive, default=0.25, help="at which a picture counts as flagged")
    add("--plot", type=Path, help="draw precision against recall, into a .svg or .png file")
    add("--bypass", action="store_true", help="leave the attention block out")

    command = commands.add_parser("fit-verifier", parents=[training], help="fit a verifier's head")
    command.set_defaults(run=run_fit_verifier)
    add = command.add_argument
    add("out", type=Path, help="the head to write, NAME.onnx")
    add("--encoder", required=True, help=encoder_help)
    add("--detector", type=Path, required=True, help="a checkpoint, which proposes the boxes")
    add("--start", type=Path, help="a head to fit further; default: from scratch")
    add("--crops", type=count, default=10_000, help="how many to fit on; default: %(default)s")

    command = commands.add_parser(
        "eval-verifier", parents=[scoring], help="score a verifier's head"
    )
    command.set_defaults(run=run_eval_verifier)
    add = command.add_argument
    add("head", type=Path)
    add("--encoder", required=True, help="verifier-encoder.onnx")
    add("--detector", type=Path, required=True, help="a .safetensors or .onnx file")
    add("--confidence", type=positive, default=0.05, help="from which a box is a candidate")
    return top


def main() -> None:
    args = parser().parse_args()
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger(__package__).setLevel(logging.INFO)
    try:
        args.run(args)
    except (OSError, ValueError, torch.OutOfMemoryError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("stopped; the same command resumes a detector's training from its last save")


if __name__ == "__main__":
    main()
