"""The paper's model, written the slow and obvious way, over the weights of a real network.

Padded batches, prompts written over the hidden states before every layer, one tensor for each step of the
message passing, and a batch x K x entities tensor of scores.
"""

import torch
from torch.nn import functional as F

from pdkgc.model.kge import TRANSE_MARGIN


def learn_graph(network, facts, relation_count):
    """Every entity's components, and the relations after the last layer."""
    learner, count = network.learner, len(network.text)
    heads, relations, tails = torch.tensor(facts).long().T
    everyone = torch.arange(count)
    receiver, sender = torch.cat([heads, tails, everyone]), torch.cat([tails, heads, everyone])
    relation = torch.cat([2 * relations, 2 * relations + 1, torch.full((count,), 2 * relation_count)])
    components = torch.tanh(learner.from_learned(learner.learned.weight)).view(count, *learner.shape)
    vectors = learner.relations.weight
    for layer in learner.layers:
        w = layer.relation_weights.weight.view(-1, *learner.shape)[relation]
        own, other = components[receiver] * w, components[sender] * w
        exponent = F.leaky_relu((own * other).sum(2), 0.2).double().exp()
        total = torch.zeros(count, exponent.shape[1], dtype=torch.double).index_add(0, receiver, exponent)
        attention = F.dropout((exponent / total[receiver]).float(), layer.dropout.p, network.training)
        message = other * vectors[relation][:, None] + other
        summed = torch.zeros_like(components).index_add(0, receiver, attention[..., None] * message)
        components = torch.tanh(layer.norm(summed.flatten(1))).view_as(summed)
        vectors = layer.relation_map(vectors)
    return F.dropout(components, learner.dropout.p, network.training), vectors


def read_text(network, entities, relations, vectors):
    """The state at the mask, and the components and relation after the last layer."""
    encoder, lm = network.encoder, network.encoder.lm
    depth, tokens, width = encoder.shape
    rows = encoder.hard_prompts(entities, relations)
    pad = lm.tokenizer.pad_token_id
    ids = torch.tensor([row + [pad] * (max(map(len, rows)) - len(row)) for row in rows])
    slots = vectors.shape[1] * tokens
    prompts = encoder.to_prompts(vectors).view(len(rows), vectors.shape[1], depth, tokens, width)
    visible = torch.cat([torch.ones(len(rows), slots, dtype=torch.bool), ids != pad], dim=1)
    states = torch.cat([torch.zeros(len(rows), slots, width), lm.module.embeddings(input_ids=ids)], dim=1)
    for index, layer in enumerate(lm.layers):
        own = [prompts[:, vector, index] for vector in range(vectors.shape[1])]
        states = layer(torch.cat([*own, states[:, slots:]], dim=1), visible[:, None, None])
    at_mask = states[:, slots:][ids == lm.tokenizer.mask_token_id]
    return at_mask, encoder.to_vectors(states[:, :slots].reshape(len(rows), -1, tokens * width))


def kge_scores(network, heads, relation, candidates):
    """[batch, K, entities]"""
    predictor, relation = network.predictors["structural"], relation[:, None].expand_as(heads)
    if network.config.kge == "transe":
        return TRANSE_MARGIN - ((heads + relation)[:, :, None] - candidates.transpose(0, 1)).square().sum(3)
    if network.config.kge == "distmult":
        return torch.einsum("bkd,ekd->bke", predictor.dropout(heads * relation), candidates)
    interleaved = torch.empty(*heads.shape[:2], 2 * heads.shape[2])
    interleaved[..., 0::2], interleaved[..., 1::2] = heads, relation
    transformed = predictor.transform(interleaved.view(-1, *predictor.image)).view_as(heads)
    return torch.einsum("bkd,ekd->bke", transformed, candidates) + predictor.bias.weight[:, 0]


def scores(network, facts, relation_count, entities, relations):
    """Each predictor's [batch, entities] scores, and the known entities' components."""
    components, relation_vectors = learn_graph(network, facts, relation_count)
    known = components[entities]
    vectors = torch.cat([known, relation_vectors[relations][:, None]], dim=1)
    at_mask, vectors = read_text(network, entities.tolist(), relations.tolist(), vectors)
    heads, relation = vectors[:, :-1], vectors[:, -1]
    beta = torch.softmax(torch.einsum("bkd,bd->bk", heads, relation), dim=1)
    structural = (beta[..., None] * kge_scores(network, heads, relation, components)).sum(1)
    textual = network.predictors["textual"].output(at_mask) @ network.text.T
    return {"textual": textual, "structural": structural}, known


def loss(network, all_scores, known, answers):
    total, smoothing = 0, network.config.label_smoothing
    for sigma, predicted in zip(network.sigma, all_scores.values(), strict=True):
        wanted = torch.full_like(predicted, smoothing / (predicted.shape[1] - 1))
        wanted[torch.arange(len(answers)), answers] = 1 - smoothing
        entropy = -(wanted * predicted.log_softmax(1)).sum(1).mean()
        total = total + entropy / (2 * sigma**2) + torch.log(1 + sigma**2)
    return total + network.config.independence * network.independence(known)[0]


def rank(all_scores, answer, true_answers):
    """The mean position of the answer's score in the sorted list of the others that are not true."""
    kept = sorted((s for e, s in enumerate(all_scores) if e == answer or e not in true_answers), reverse=True)
    places = [place for place, score in enumerate(kept, start=1) if score == all_scores[answer]]
    return sum(places) / len(places)
