"""Options and edge cases of single methods that no trace covers."""

import copy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn
from torch.utils.data import Subset

import ttabench
from ttabench import blocks
from ttabench.models import Normalised


def outputs(name, model, images, batch_size=16, **options):
    torch.manual_seed(0)
    method = ttabench.create(name, model, **options)
    return torch.cat([method(batch) for batch in images.split(batch_size)])


def inputs_seen(model):
    seen = []
    model.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0]))
    return seen


@pytest.mark.parametrize(
    "name",
    "tent sar come cotta petal eta eata delta roid cmf deyo rem rpl shot vida continual_mae santa rmt".split(),  # noqa: SIM905
)
def test_two_steps_are_the_same_batch_twice(name, vit, resnet, source, stream):
    model, options = resnet if name == "delta" else vit, {"warmup_samples": 0} if name == "rmt" else {}
    options |= {"source": source, "lr": 1e-3}
    twice = outputs(name, model, stream[:16].repeat(2, 1, 1, 1), **options)
    assert torch.equal(outputs(name, model, stream[:16], steps=2, **options), twice[16:])


def test_cottas_confidence_is_the_anchors(vit, stream):
    images, seen = stream[:16], inputs_seen(vit)
    confidence = vit(images).softmax(1).amax(1).mean().item()
    method = ttabench.create("cotta", vit, confidence_threshold=confidence - 0.01, num_augmentations=5)
    method.teacher.model.head.weight.zero_()  # a teacher that is sure of nothing
    seen.clear()
    method(images)
    assert len(seen) == 3


@pytest.mark.parametrize(("space", "lowest"), [("pixel", 0.1), ("normalized", 0.5)])
def test_augmenting_after_normalisation_clips_the_dark_half(space, lowest, vit):
    seen = inputs_seen(model := Normalised(vit, [0.5] * 3, [0.5] * 3))
    outputs("cotta", model, torch.full((2, 3, 32, 32), 0.1), augment_space=space, confidence_threshold=2)
    assert torch.stack(seen[:32]).mean().item() == pytest.approx(lowest, abs=0.03)


@pytest.mark.parametrize("train_head", [True, False])
def test_what_cotta_trains(train_head, vit, stream):
    method = ttabench.create("cotta", vit, train_head=train_head, lr=0.1)
    method(stream[:16])
    same = {name for name, value in method.model.named_parameters() if torch.equal(value, vit.get_parameter(name))}
    assert same == {"cls_token", "pos_embed", *([] if train_head else ["head.weight", "head.bias"])}


def test_petals_prior_file(vit, stream):
    options = {"lr": 1e-3, "prior_weight": 1e-3, "confidence_threshold": 0}
    model, weights = Normalised(vit, [0] * 3, [1] * 3), vit.state_dict()
    variances = {f"variance.{name}": torch.full_like(value, 1e-5) for name, value in weights.items()}
    for offset in (0, 0.01):
        save_file(
            {f"mean.{name}": value + offset for name, value in weights.items()} | variances, f"{offset}.safetensors"
        )
    default = outputs("petal", model, stream[:64], prior_variance=1e-5, **options)
    torch.testing.assert_close(outputs("petal", model, stream[:64], prior="0.safetensors", **options), default)
    assert not torch.allclose(outputs("petal", model, stream[:64], prior="0.01.safetensors", **options), default)
    save_file(variances, "half.safetensors")
    with pytest.raises(ttabench.InputError, match=r"no tensor mean\.patch_embed"):
        ttabench.create("petal", model, prior="half.safetensors")


@pytest.mark.parametrize("scale_high_rank", [False, True])
def test_vidas_checkpoint_and_scales(scale_high_rank, vit, stream):
    torch.manual_seed(0)
    stored, branches = dict(vit.state_dict()), {}
    for name, layer in vit.named_modules():
        if name.endswith(("attn.qkv", "attn.proj")):
            stored |= {f"{name}.linear_vida.{key}": stored.pop(f"{name}.{key}") for key in ("weight", "bias")}
            for suffix, rank in (("", 1), ("2", 128)):
                down, up = 0.02 * torch.randn(rank, layer.in_features), 0.02 * torch.randn(layer.out_features, rank)
                stored |= {f"{name}.vida_down{suffix}.weight": down, f"{name}.vida_up{suffix}.weight": up}
                branches.setdefault(name, []).append(up @ down)
    torch.save({"model": {f"module.{key}": value for key, value in stored.items()}}, "vida.pt")

    def merged(low, high):
        model = copy.deepcopy(vit).requires_grad_(False)
        for name, (low_branch, high_branch) in branches.items():
            model.get_submodule(name).weight += low * low_branch + high * high_branch
        return model

    images = stream[:8]
    u = 0.1 * torch.stack([merged(1, 1)(images.roll(view, -1)) for view in (1, 2, 3)]).var(0).mean()
    options = {"augmentation": "roll", "num_augmentations": 3, "uncertainty_threshold": 0}
    logits = outputs("vida", vit, images, checkpoint="vida.pt", scale_high_rank=scale_high_rank, **options)
    torch.testing.assert_close(logits, merged(1 - u, 1 + u * scale_high_rank)(images), atol=1e-4, rtol=0)


def test_under_ce_and_sgd_vida_never_moves(vit, stream):
    options = {"lr": 1e-3, "adapter_lr": 1e-3, "teacher_momentum": 0, "num_augmentations": 2}
    torch.testing.assert_close(
        outputs("vida", vit, stream[:48], loss="ce", **options), vit(stream[:48]), atol=1e-3, rtol=0
    )
    assert not torch.allclose(outputs("vida", vit, stream[:48], **options), vit(stream[:48]), atol=1e-3)


@pytest.mark.parametrize(("destroy", "side"), [("patch", 8), ("pixel", 1)])
def test_deyo_rearranges_tiles_or_pixels(destroy, side, vit):
    images, seen = torch.rand(1, 3, 32, 32).expand(2, -1, -1, -1), inputs_seen(vit)
    outputs("deyo", vit, images, destroy=destroy, entropy_margin=2)
    original, destroyed = (F.unfold(each, side, stride=side).mT.tolist() for each in seen)
    assert all(sorted(tiles) == sorted(original[0]) and tiles != original[0] for tiles in destroyed)
    assert (destroyed[0] == destroyed[1]) == (destroy == "pixel")


def test_deyo_resizes_where_the_grid_does_not_divide(vit, stream):
    seen = inputs_seen(vit)
    outputs("deyo", vit, stream[:2], patch_grid=5, entropy_margin=2)
    assert seen[1].shape == seen[0].shape and seen[1].mean().item() == pytest.approx(seen[0].mean().item(), abs=0.01)


def test_deyo_skips_a_lone_image_that_batch_norm_would_erase(resnet, stream):
    options = {"entropy_margin": 2, "plpd_threshold": -1, "lr": 1}
    assert torch.equal(outputs("deyo", resnet, stream[:3], 1, **options), outputs("tbn", resnet, stream[:3], 1))


def test_memo_blends_statistics_and_treats_each_image_alone(resnet, stream):
    model = nn.Sequential(layer := nn.BatchNorm2d(3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    mean, variance = stream[0].mean((1, 2)), stream[0].var((1, 2))
    expected = (mean - mean / 4) / (3 / 4 + variance / 4 + layer.eps).sqrt()
    torch.testing.assert_close(
        outputs("memo", model, stream[:1], lr=0, prior_strength=3, num_augmentations=1)[0], expected
    )
    options = {"augmentation": "roll", "num_augmentations": 2, "optimizer": "adam", "steps": 2}
    forwards, backwards = (outputs("memo", resnet, images, **options) for images in (stream[:3], stream[:3].flip(0)))
    assert torch.equal(forwards, backwards.flip(0))


def test_adacontrasts_full_bank_holds_the_latest_images(vit, stream):
    method = ttabench.create("adacontrast", vit, lr=0, queue_size=10, refine_after=1, augmentation="roll")
    for images in (stream[:4], stream[4:20], stream[20:27]):
        method(images)
    expected = vit(stream[17:27].roll(1, -1)).softmax(1)
    torch.testing.assert_close(method.votes.roll(-7, 0), expected, atol=1e-5, rtol=0)


def test_online_mle_weighs_every_value_alike():
    torch.manual_seed(0)
    batches = [torch.randn(size, 3, 4, 4) * size + size for size in (5, 1, 2)]
    method = ttabench.create("online_mle", nn.BatchNorm2d(3))
    expected = nn.BatchNorm2d(3)(torch.cat(batches))[-2:]
    torch.testing.assert_close([method(x) for x in batches][-1], expected)


def test_alpha_bn_with_the_cross_term():
    x = 2 * torch.randn(4, 1, 3, 3) + 1
    variance = 0.3 * x.var() + 0.7 + 0.21 * x.mean() ** 2
    expected = (x - 0.3 * x.mean()) / (variance + 1e-5).sqrt()
    torch.testing.assert_close(ttabench.create("alpha_bn", nn.BatchNorm2d(1), alpha=0.3, cross_term=True)(x), expected)


def test_ttns_prior_is_the_disagreement_of_each_images_gradients(resnet, source, monkeypatch):
    monkeypatch.setattr(blocks, "colour_shift", lambda images: 1 - images)
    method = ttabench.create("ttn", resnet, source=source, post_epochs=0, prior_samples=6)
    resnet, agreement = resnet.requires_grad_(), 0
    for image, label in Subset(source, range(6)):
        losses = [F.cross_entropy(resnet(x[None]), label[None]) for x in (image, 1 - image)]
        clean, shifted = (torch.stack(torch.autograd.grad(loss, resnet.bn1.parameters())).sign() for loss in losses)
        agreement += (clean * shifted).mean(0) / 6
    torch.testing.assert_close(method.alphas[0], (1 - agreement).clamp(0, 1).square())


def test_ttn_learns_weights_that_help_under_a_shift(resnet, source):
    images, labels = 1 - source.tensors[0], source.tensors[1]
    before, after = (
        ttabench.create("ttn", resnet, source=source, post_epochs=epochs, post_lr=0.05, prior_weight=0)
        for epochs in (0, 30)
    )
    alphas = torch.cat(after.alphas)
    assert 0 <= alphas.min() < alphas.max() <= 1
    assert F.cross_entropy(after(images), labels) < F.cross_entropy(before(images), labels)


def test_notes_outputs_do_not_depend_on_the_batch_size(resnet, stream):
    whole, single = (outputs("note", resnet, stream[:40], size, bank_size=8, update_every=12) for size in (40, 1))
    torch.testing.assert_close(whole, single, atol=1e-3, rtol=0)
    assert torch.equal(outputs("tent+note", resnet, stream[:40], 40, bank_size=8, update_every=12), whole)


def test_with_pbrs_only_the_bank_reaches_the_memory_and_the_loss(resnet, stream):
    options = {"lr": 1e-3, "weighting": "constant", "source_weight": 0}
    method = ttabench.create("tent+membn+pbrs", resnet, bank_policy="fifo", bank_size=12, update_every=16, **options)
    for images in stream[:16].split(8):  # an empty memory stands in the batch's own statistics
        torch.testing.assert_close(method(images), outputs("tbn", resnet, images), atol=1e-4, rtol=0)
    direct = ttabench.create("tent+membn", resnet, **options)
    direct(stream[4:16])
    with blocks.read_only():
        expected = direct.model(stream[16:20])
    assert torch.equal(method(stream[16:20]), expected) and torch.equal(method(stream[16:20]), expected)
    assert method.counters == {"shifts_detected": 0}


def test_eta_tipi_is_tipi_without_entropy_when_nothing_is_kept(resnet, stream):
    plain = outputs("tipi", resnet, stream[:48], lr=0.01, entropy_weight=0)
    torch.testing.assert_close(outputs("eta+tipi", resnet, stream[:48], lr=0.01, **{"eta.entropy_margin": 0}), plain)
    assert not torch.allclose(outputs("eta+tipi", resnet, stream[:48], lr=0.01), plain)


@pytest.mark.parametrize(("space", "radius"), [("pixel", 0.1), ("normalized", 0.025)])
def test_tipis_epsilon(space, radius, resnet, stream):
    seen = inputs_seen(model := Normalised(resnet, [0] * 3, [0.25] * 3))
    outputs("tipi", model, stream[:8], epsilon=0.1, epsilon_space=space)
    assert [(x - stream[:8]).abs().max().item() for x in seen] == pytest.approx([0, radius, radius, 0], abs=1e-4)


@pytest.mark.parametrize(("size", "options"), [(1, {}), (8, {"knn": 1})])
def test_lame_without_neighbours_changes_nothing(size, options, resnet, stream):
    logits = outputs("lame", resnet, stream[:size], **options)
    torch.testing.assert_close(logits.softmax(1), resnet(stream[:size]).softmax(1))


def test_t3a_without_a_filter_keeps_every_support(vit, stream):
    torch.testing.assert_close(*(outputs("t3a", vit, stream[:64], filter_k=k) for k in (None, 1000)))


def test_roid_scales_a_short_batch_by_the_first_batchs_size(vit, stream):
    options = {"consistency": False, "momentum": 0, "source_momentum": 1, "probs_momentum": 1}
    after_long, short = (ttabench.create("roid", vit, lr=0, **options) for _ in range(2))
    after_long(stream[:16])
    for method, lr in ((after_long, 0.4), (short, 0.1)):
        blocks.set_rate(method.optimizer, lr)
        method(stream[16:20])
    torch.testing.assert_close(after_long.trained, short.trained)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("rem", {"mask_step": 0.5}, "keeps no patch"),
        ("continual_mae", {"hog_cell": 3}, "must divide"),
        ("vida", {"num_augmentations": 1}, "at least 2"),
        ("vida", {"checkpoint": Path("absent.pt")}, "does not exist"),
        ("rpl", {"q": 0}, "above 0"),
        ("cotta", {"augment_space": "normalized"}, "Normalised"),
        ("santa", {}, "lacks 3"),
    ],
)
def test_refusals(name, options, message, vit, source):
    without_threes = Subset(source, (source.tensors[1] != 3).nonzero().flatten().tolist())
    with pytest.raises(ttabench.InputError, match=message):
        ttabench.create(name, vit, source=without_threes, **options)


def test_the_harness_shuffles_source_data_and_applies_presets(cli):
    Path("peek.py").write_text(
        "class Peek:\n"
        "    def __init__(self, model, *, source):\n"
        "        self.model, self.counters = model, {'classes': len({source[i][1] for i in range(60)})}\n"
        "    def __call__(self, images): return self.model(images)\n"
    )
    rows = cli("run --samples 10 --domains fog --methods eata,deyo,peek.py:Peek --set eata.fisher_size=64").rows()
    assert '"classes": 10' in next(Path("results").glob("*Peek*/provenance.json")).read_text()
    assert '"fisher_alpha": 1.0' in rows.options[1] and '"lr": 0.001' in rows.options[2]


@pytest.mark.parametrize("share", [0, 0.003, 0.03, 0.5])
def test_petal_restores_its_share_of_the_weights(share, vit, stream):
    options = {"optimizer": "adam", "lr": 0.1, "weight_decay": 0, "confidence_threshold": 0}
    method = ttabench.create("petal", vit.double(), restore_quantile=share, **options)
    method(stream[:16].double())
    pairs = zip(method.initial.parameters, method.initial.values, strict=True)
    assert torch.cat([(now == then).flatten() for now, then in pairs]).double().mean() == pytest.approx(share, abs=1e-3)


def test_learning_methods_report_divergence(cli):
    """SAR and COME are left out: their recovery puts the source weights back."""
    names = "cotta petal note rotta delta eta tipi domain_adaptor roid cmf deyo rpl shot conjugate_pl adacontrast"
    rates = [f"--set={name}.lr=1e30" for name in names.split()]
    rows = cli(f"run --samples 200 --domains snow --methods {names.replace(' ', ',')}", *rates).rows()
    assert set(rows.method[rows.status == "ok"]) == {"source"}
