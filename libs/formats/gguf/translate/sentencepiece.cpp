#include <cstdint>  // The next header needs it.

#include <sentencepiece_processor.h>

#include "formats/checkpoint/companions.hpp"
#include "formats/gguf/translate/vocabulary.hpp"

namespace tbq::gguf {
namespace {

using Processor = sentencepiece::SentencePieceProcessor;

TokenType type_of(const Processor& processor, int id) {
  if (processor.IsUnknown(id)) return TokenType::Unknown;
  if (processor.IsControl(id)) return TokenType::Control;
  if (processor.IsUnused(id)) return TokenType::Unused;
  return processor.IsByte(id) ? TokenType::Byte : TokenType::Normal;
}

}  // namespace

// The library does not show a model's settings, so they are told from what it does.
void read_sentencepiece(const fs::path& file, Vocabulary& vocabulary) {
  Processor processor;
  if (!processor.LoadFromSerializedProto(checkpoint::read_whole(InputFile(file))).ok()) {
    fail_damaged(file, "it is not a SentencePiece model");
  }
  if (std::vector<std::vector<int>> ways; processor.NBestEncode("a", 2, &ways).ok()) {
    fail_tokenizer(file, "it is a unigram model, not BPE");
  }
  const std::string probe = "A  \uFB01\n\t\U0010FFFD";
  if (processor.DecodeIds(processor.EncodeAsIds(probe)) != probe) {
    fail_tokenizer(file, "it normalizes text, or has no tokens for bytes");
  }
  vocabulary.model = "llama";
  vocabulary.adds_space = processor.EncodeAsPieces(probe).front().starts_with("\u2581");
  for (int id = 0; id < processor.GetPieceSize(); ++id) {
    const auto row = static_cast<size_t>(id);
    vocabulary.put(file, row, std::string(processor.IdToPiece(id)), type_of(processor, id));
    vocabulary.scores[row] = processor.GetScore(id);
  }
}

}  // namespace tbq::gguf
