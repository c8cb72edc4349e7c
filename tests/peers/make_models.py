"""Fetches two tiny models, and writes them in llama.cpp's format, with a scan for one to read.

Weights are kept as 32-bit floats, which a CPU without F16C runs several times faster.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (it teaches numpy the bfloat16 that the weights are in)
import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw
from safetensors.numpy import load_file

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
EYES = "HuggingFaceTB/SmolVLM-256M-Instruct"


def settings(repo, name):
    return json.loads(Path(hf_hub_download(repo, f"{name}.json")).read_text())


def weights(repo, *, of_vision):
    for name, tensor in load_file(hf_hub_download(repo, "model.safetensors")).items():
        if name.startswith(("model.vision_model", "model.connector")) == of_vision:
            yield name.replace("text_model.", ""), tensor.astype(np.float32)


def save(writer, names, tensors):
    for name, tensor in tensors:
        writer.add_tensor(
            names.get_name(name, try_suffixes=(".weight", ".bias")), tensor
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def interleaved(name, tensor, head_size):
    """llama.cpp rotates neighbouring pairs, where the original rotates the halves of a head."""
    if not name.endswith(("q_proj.weight", "k_proj.weight")):
        return tensor
    order = np.arange(len(tensor)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return tensor[order.ravel()]


def add_tokenizer(writer, repo, size):
    tokenizer, options = settings(repo, "tokenizer"), settings(repo, "tokenizer_config")
    words = [f"<unused {number}>" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for word, number in tokenizer["model"]["vocab"].items():
        words[number], kinds[number] = word, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        words[added["id"]], kinds[added["id"]] = (
            added["content"],
            gguf.TokenType.CONTROL,
        )
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(words)
    writer.add_token_types(kinds)
    writer.add_token_merges(
        [" ".join(pair) if isinstance(pair, list) else pair for pair in merges]
    )
    writer.add_bos_token_id(words.index(options["bos_token"]))
    writer.add_eos_token_id(words.index(options["eos_token"]))
    writer.add_add_bos_token(False)
    writer.add_chat_template(options["chat_template"])


def write_language(repo, shape, path):
    writer = gguf.GGUFWriter(path, "llama")
    head_size = shape["hidden_size"] // shape["num_attention_heads"]
    writer.add_rope_dimension_count(head_size)
    for add, key in [
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ]:
        add(shape[key])
    add_tokenizer(writer, repo, shape["vocab_size"])
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, shape["num_hidden_layers"])
    tensors = weights(repo, of_vision=False)
    save(
        writer,
        names,
        ((name, interleaved(name, each, head_size)) for name, each in tensors),
    )


def write_projector(repo, whole, path):
    writer, shape = gguf.GGUFWriter(path, "clip"), whole["vision_config"]
    colours = settings(repo, "preprocessor_config")
    for add, value in [
        (writer.add_clip_has_vision_encoder, True),
        (writer.add_clip_projector_type, gguf.VisionProjectorType.IDEFICS3),
        (writer.add_vision_use_gelu, True),
        (writer.add_vision_projector_scale_factor, whole["scale_factor"]),
        (writer.add_vision_projection_dim, whole["text_config"]["hidden_size"]),
        (writer.add_vision_image_mean, colours["image_mean"]),
        (writer.add_vision_image_std, colours["image_std"]),
        (writer.add_vision_image_size, shape["image_size"]),
        (writer.add_vision_preproc_image_size, shape["image_size"]),
        (writer.add_vision_patch_size, shape["patch_size"]),
        (writer.add_vision_embedding_length, shape["hidden_size"]),
        (writer.add_vision_feed_forward_length, shape["intermediate_size"]),
        (writer.add_vision_block_count, shape["num_hidden_layers"]),
        (writer.add_vision_head_count, shape["num_attention_heads"]),
        (writer.add_vision_attention_layernorm_eps, shape["layer_norm_eps"]),
    ]:
        add(value)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.MMPROJ, shape["num_hidden_layers"])
    save(writer, names, weights(repo, of_vision=True))


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    write_language(CHAT, settings(CHAT, "config"), folder / "chat.gguf")
    eyes = settings(EYES, "config")
    write_language(EYES, eyes["text_config"], folder / "eyes.gguf")
    write_projector(EYES, eyes, folder / "eyes-projector.gguf")
    scan = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(scan).text(
        (256, 256), "CITY WATER", "black", anchor="mm", font_size=72
    )
    scan.save(folder / "scan.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
