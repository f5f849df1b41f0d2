WORDS = "[UNK] [END] She He woke ate and . Write about a nurse pilot cook baker"


def write_tiny_model(folder):
    """A random language model of one layer that mostly says "She"."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PhiConfig, PhiForCausalLM, PreTrainedTokenizerFast

    words = WORDS.split()
    core = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, unk_token="[UNK]", eos_token="[END]")
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }} {% endfor %}"
    tokenizer.save_pretrained(folder)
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
