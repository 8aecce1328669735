"""MobileBERT. Its default configuration is the published one, so seeding downloads nothing."""

import torch
from torch import nn
from transformers import MobileBertConfig, MobileBertModel


class Encoder(nn.Module):
    def __init__(self, bert: MobileBertModel) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.bert(tokens).last_hidden_state


def build(weights: str) -> nn.Module:
    if weights == "pretrained":
        name = "google/mobilebert-uncased"
        return Encoder(MobileBertModel.from_pretrained(name, add_pooling_layer=False))
    return Encoder(MobileBertModel(MobileBertConfig(), add_pooling_layer=False))
