from benchmarks.adaptive_filter import compare_filter_settings


def test_compare_filter_settings_counts_fewer_loss_terms_and_same_flops():
    filtered, unfiltered = compare_filter_settings(
        side=96, face_count=2, repeat_count=1
    ).values()
    assert filtered['priors'] == 24**2 + 12**2 + 6**2 + 3**2
    assert unfiltered['class_loss_priors'] == filtered['priors']
    assert 0.05 < filtered['class_loss_priors'] / filtered['priors'] < 0.3
    assert 2 <= filtered['box_loss_priors'] == unfiltered['box_loss_priors']
    assert filtered['gflops'] == unfiltered['gflops'] > 0
    assert 0 < filtered['loss_seconds'] < filtered['step_seconds']
