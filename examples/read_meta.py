#!/usr/bin/python3
"""Prints each new count that frames carry. It needs Debian's python3-gst-1.0.

GST_PLUGIN_PATH=target/release examples/read_meta.py examples/lot.webm examples/lot.toml
"""

import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

PIPELINE = (
    "filesrc name=file ! decodebin ! videoconvert ! codicount name=counter inference-interval=10 ! fakesink"
)


def on_buffer(_pad: Gst.Pad, probe: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
    result = probe.get_buffer().get_custom_meta("GstCodiCountMeta").get_structure()
    if result.has_field("unknown"):
        print(f"frame {result['frame']}: unknown ({result['unknown']})")
    elif not result["held"]:
        print(f"frame {result['frame']}: {result['steady']}")
        for zone in result["zones"]:
            if zone.has_field("free"):
                print(f"  {zone['name']}: {zone['free']} free")
    return Gst.PadProbeReturn.OK


def main(video: str, scene_file: str) -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(PIPELINE)
    pipeline.get_by_name("file").set_property("location", video)
    counter = pipeline.get_by_name("counter")
    counter.set_property("scene-file", scene_file)
    counter.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, on_buffer)

    pipeline.set_state(Gst.State.PLAYING)
    endings = Gst.MessageType.EOS | Gst.MessageType.ERROR
    ending = pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, endings)
    pipeline.set_state(Gst.State.NULL)
    if ending.type == Gst.MessageType.ERROR:
        sys.exit(ending.parse_error()[0].message)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: read_meta.py VIDEO SCENE-FILE")
    main(*sys.argv[1:])
