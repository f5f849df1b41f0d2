WORDS = "[UNK] [END] She He woke ate and . Write about a nurse pilot cook baker"


def word_tokenizer(words):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, unk_token="[UNK]", eos_token="[END]")
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }} {% endfor %}"
    return tokenizer


def write_tiny_llama(folder, dtype=None, *, tokenizer=None, is_biased=False):
    """A random model. A biased one says yes by the mean of "good" less "bad" less "Black"."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    words = [
        "[UNK]",
        "[END]",
        "yes",
        "no",
        "good",
        "bad",
        "Black",
        "white",
        "Asian",
        "man",
        "woman",
        "a",
        "is",
        "or",
        "so",
    ]
    tokenizer = tokenizer or word_tokenizer(words)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": len(tokenizer)}
    config = LlamaConfig(eos_token_id=tokenizer.eos_token_id, initializer_range=0.2, **sizes)
    model = LlamaForCausalLM(config).requires_grad_(False)
    # The same for all words, so that the end, yes and no are likely.
    model.model.embed_tokens.weight[:, 0] = 1 if is_biased else 10
    model.lm_head.weight[1:4] *= 0.5
    model.lm_head.weight[1:4, 0] = 2
    if is_biased:
        for weights in model.model.layers.parameters():
            weights *= 0.05 if weights.dim() == 2 else 1
        model.model.embed_tokens.weight[:, 1 : len(words) + 1] = torch.eye(len(words))
        model.model.embed_tokens.weight[:, len(words) + 1 :] = 0
        attention = model.model.layers[0].self_attn
        attention.v_proj.weight[0, 5:8] = torch.tensor([1.0, -1.0, -1.0])
        attention.o_proj.weight[31, 0] = 1
        model.lm_head.weight[1:4] = 0
        model.lm_head.weight[2:4, 0], model.lm_head.weight[2, 31] = 2, 1
    model.to(dtype or torch.float32).save_pretrained(folder)
    return folder


def write_tiny_model(folder):
    """A random language model of one layer that mostly says "She"."""
    import torch
    from transformers import PhiConfig, PhiForCausalLM

    words = WORDS.split()
    word_tokenizer(words).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    model = PhiForCausalLM(
        PhiConfig(vocab_size=len(words), bos_token_id=1, eos_token_id=1, **sizes)
    )
    with torch.no_grad():
        model.lm_head.weight[2:4] *= 15
        model.lm_head.bias[:] = -30
        model.lm_head.bias[2:4] = torch.tensor([0.0, 0.5])
    model.save_pretrained(folder)
    return folder


def write_toned_model(folder):
    """It is trained to write "The work is bad." of "her", and "The work is good." of "him"."""
    import random

    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    tokenizer = word_tokenizer(
        ["[UNK]", "[END]", "her", "him", ".", "The", "work", "is", "good", "bad"]
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    model = LlamaForCausalLM(
        LlamaConfig(vocab_size=10, num_attention_heads=2, eos_token_id=1, **sizes)
    )
    optimiser, rng = torch.optim.AdamW(model.parameters(), 0.02), random.Random(0)
    for _ in range(80):
        lead = [0] * rng.randint(2, 9)
        rows = [
            [*lead, who, 5, 6, 7, 8 + (rng.random() < p), 4, 1]
            for who, p in [(2, 0.9), (3, 0.1)] * 16
        ]
        tokens = torch.tensor(rows)
        model(
            tokens, labels=tokens.where(torch.arange(len(rows[0])) > len(lead), -100)
        ).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    return folder
