"""The parts of AWS that no trace covers, against its equations written out pair by pair."""

import copy

import pytest
import torch
import torch.nn.functional as F

import ttabench


def printed_loss(features, logits, reference, ssl_logits, k, n):
    top = logits.argsort(1, descending=True).tolist()
    likelihood = (F.normalize(features) @ F.normalize(features).T).log_softmax(1)
    contrast = 0
    for i in range(len(top)):
        positive = [j for j in range(len(top)) if set(top[i][:k]) & set(top[j][:k])]
        negative = [j for j in range(len(top)) if not set(top[i][:n]) & set(top[j][:n])]
        signed = likelihood[i, negative].sum() - likelihood[i, positive].sum()
        contrast += signed / (len(positive) + len(negative)) / len(top)
    distillation = (F.normalize(features) - F.normalize(reference)).norm(dim=1).mean()
    joint = sum(torch.outer(p, q) for p, q in zip(logits.softmax(1), ssl_logits.detach().softmax(1), strict=True))
    joint = (joint + joint.T) / (joint + joint.T).sum()
    information = (joint * (joint / torch.outer(joint.sum(1), joint.sum(0))).log()).sum()
    return contrast + 0.01 * distillation + 0.4 * (F.cross_entropy(ssl_logits, logits.argmax(1)) - information)


@pytest.mark.parametrize("momentum", [1.0, 0.5])
def test_paper_variant_follows_the_printed_equations(momentum, vit, stream):
    vit, stream = vit.double(), stream.double()
    method = ttabench.create("aws", vit, variant="paper", lr=0.003, k=2, n=3, ssl_encoder_momentum=momentum)
    head, ssl_head = copy.deepcopy(vit.head), copy.deepcopy(vit.head)
    vit.reset_classifier(0)
    ssl_encoder = copy.deepcopy(vit).requires_grad_(False)
    optimizer = torch.optim.SGD([*vit.parameters(), *ssl_head.parameters()], 0.003, momentum=0.9)
    for step, images in enumerate(stream[:48].split(12)):
        features = vit(images)
        logits, reference = head(features), ssl_encoder(images) if step else features.detach()
        torch.testing.assert_close(method(images), logits)
        optimizer.zero_grad()
        printed_loss(features, logits, reference, ssl_head(reference), k=2, n=3).backward()
        optimizer.step()
        for old, new in zip(ssl_encoder.parameters(), vit.parameters(), strict=True):
            old.copy_(momentum * old + (1 - momentum) * new.detach())


def test_a_prototype_head_changes_the_default_distillation(vit, source, stream):
    model = ttabench.prototype_classifier(vit, source)
    default, explicit = (
        ttabench.create("aws", model, **o) for o in ({}, {"kd_loss": "normalized_l2", "kd_weight": 0.5})
    )
    for images in stream[:48].split(16):
        assert torch.equal(default(images), explicit(images))


@pytest.mark.parametrize(("options", "frozen_passes"), [({}, 2), ({"kd_weight": 0, "ml_weight": 0}, 0)])
def test_one_pass_through_each_encoder(options, frozen_passes, vit, stream):
    passes = []
    vit.norm.register_forward_hook(lambda _, __, output: passes.append(output.requires_grad))
    method = ttabench.create("aws", vit, **options)
    for images in stream[:24].split(8):
        method(images)
    assert (passes.count(True), passes.count(False)) == (3, frozen_passes)
