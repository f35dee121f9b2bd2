from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from conftest import write_images
from torch import nn
from torch.utils.data import Dataset, Subset, TensorDataset

import ttabench


class Watched(Dataset):
    def __init__(self, source):
        self.images, self.targets, self.read = source.tensors[0], source.tensors[1].tolist(), set()

    def __len__(self):
        return len(self.targets)

    def __getitem__(self, index):
        self.read.add(index)
        return self.images[index], self.targets[index]


@pytest.mark.parametrize("unit", [True, False])
def test_logits_are_scaled_cosines_to_the_class_means(unit, vit, source, stream):
    model = ttabench.prototype_classifier(vit, source, scale=7, normalize_features=unit)
    assert isinstance(vit.head, nn.Linear)
    vit.reset_classifier(0)
    features, labels = vit(source.tensors[0]), source.tensors[1]
    means = torch.stack([(F.normalize(features) if unit else features)[labels == c].mean(0) for c in range(10)])
    torch.testing.assert_close(model(stream[:8]), 7 * F.cosine_similarity(vit(stream[:8])[:, None], means, dim=2))
    headless = ttabench.prototype_classifier(vit, source, scale=7, normalize_features=unit)
    torch.testing.assert_close(headless(stream[:8]), model(stream[:8]))


def test_shots_read_only_their_images(vit, source):
    picks = []
    for seed in (1, 1, 2):
        ttabench.prototype_classifier(vit, watched := Watched(source), shots=2, seed=seed)
        assert sorted(watched.targets[index] for index in watched.read) == sorted([*range(10)] * 2)
        picks.append(watched.read)
    assert picks[0] == picks[1] != picks[2]


def test_a_class_with_fewer_images_uses_all(vit, source):
    few, everything = (ttabench.prototype_classifier(vit, source, shots=shots) for shots in (1000, None))
    assert torch.equal(few.head.weight, everything.head.weight)


def test_a_class_with_no_image_is_refused(vit, source):
    with pytest.raises(ttabench.InputError, match="class 3"):
        ttabench.prototype_classifier(vit, Subset(source, (source.tensors[1] != 3).nonzero().flatten().tolist()))


def test_the_cache_saves_the_work_and_never_changes_a_result(vit, source):
    encoded = []
    vit.norm.register_forward_hook(lambda _, __, output: encoded.append(len(output)))

    def build(dataset=source):
        encoded.clear()
        return ttabench.prototype_classifier(vit, dataset).head.weight, sum(encoded) >= len(dataset)

    first, computed = build()
    assert computed
    again, computed = build()
    assert torch.equal(again, first) and not computed
    (file,) = Path("cache/prototypes").iterdir()
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    repaired, computed = build()
    assert torch.equal(repaired, first) and computed
    images, labels = source.tensors
    assert not torch.equal(build(TensorDataset(torch.cat([images[:-1], 1 - images[-1:]]), labels))[0], first)
    nn.init.normal_(vit.norm.bias)
    assert not torch.equal(build()[0], first)


def test_prototypes_from_the_command_line(cli, own_set):
    write_images("clean", {"Cat": 0, "Dog": 20, "Fox": 40})
    command = "run --data own --model models.py:oracle --methods source --head prototype --set model.classes=9"
    cli(command).refused("--source")
    rows = cli(f"{command} --source clean --set head.shots=1,2").rows()
    assert list(rows.error) == [0] * 4 and rows.run.nunique() == 2 and set(rows["head"]) == {"prototype"}
