import argparse
from itertools import cycle

from benchmarks import inference
from mmfacedet.shipped import SHIPPED_CHECKPOINT


def test_inference_benchmark_reports_time_startup_and_memory(
    toy_root, monkeypatch
):
    # Upstream's pipeline, our pipeline, PyTorch and ONNX run in this order.
    durations = cycle([8, 6, 4, 2])

    def measure_seconds(call, device):
        call()
        return next(durations)

    monkeypatch.setattr(inference, 'measure_seconds', measure_seconds)
    parser = argparse.ArgumentParser()
    inference.add_arguments(parser)
    options = (
        '--config facedet_nano --images 1 --folder-images 10 --checkpoint'
    )
    args = [str(toy_root), *options.split(), str(SHIPPED_CHECKPOINT)]
    results = inference.run(parser.parse_args(args)).data
    assert results['file_to_boxes']['ratio'] == 4
    assert results['file_to_boxes']['torch_ratio'] == 2
    assert not results['whole_process']['imports_torch']
    assert list(results['peak_megabytes']) == ['1', '10']
    assert 30 < results['peak_megabytes']['10'] < 400
