"""Train the demo's network on the clean training digits, and store it in the package. Takes about a minute."""

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from ttabench.data.digits import clean_digits
from ttabench.data.geometry import Geometry
from ttabench.data.images import ImageArray
from ttabench.models.digits import WEIGHTS, digits_network

EPOCHS, BATCH = 30, 50


def tensors(digits: ImageArray) -> tuple[torch.Tensor, torch.Tensor]:
    return Geometry().finish(torch.from_numpy(digits.pixels[digits.keys])), torch.from_numpy(digits.labels)


def main() -> None:
    torch.manual_seed(0)
    (images, labels), (test_images, test_labels) = map(tensors, clean_digits())
    network = digits_network()
    optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9, weight_decay=5e-4, nesterov=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS * len(images) // BATCH)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            shifted = images[batch].roll(torch.randint(-2, 3, (2,)).tolist(), (2, 3))
            F.cross_entropy(network(shifted), labels[batch]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    error = (network.eval()(test_images).argmax(1) != test_labels).float().mean()
    print(f"Error on the clean test digits: {error:.2%}")
    save_file(network.state_dict(), WEIGHTS)


if __name__ == "__main__":
    main()
