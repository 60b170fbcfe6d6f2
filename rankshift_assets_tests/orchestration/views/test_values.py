import dagster as dg

from rankshift_assets.orchestration.views.values import metadata_values


def test_metrics_are_rounded_and_settings_are_not():
    values = {"auroc": 2 / 3, "interval": {"low": 1 / 3}, "mean": 123456.7, "settings": {"rate": 1 / 3}, "none": []}
    assert metadata_values(values, synthetic=False) == {
        "auroc": 0.6667,
        "interval": dg.MetadataValue.json({"low": 0.3333}),
        "mean": 123457,
        "settings": dg.MetadataValue.json({"rate": 1 / 3}),
    }


def test_only_a_narrow_table_stands_in_the_panel():
    tables = {
        "narrow": [{"rank": 1, "algorithm": "FT-Transformer", "auprc": "0.512 (0.401 to 0.623)"}],
        "many columns": [dict.fromkeys("abcd", 1)],
        "long word": [{"sha256": "0" * 64}],
    }
    metadata = metadata_values(tables, synthetic=False)
    assert [label for label, value in metadata.items() if isinstance(value, dg.TableMetadataValue)] == ["narrow"]
