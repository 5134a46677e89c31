// What tb-quant notes in its outputs, the same way in every format.
#pragma once

#include "base/json.hpp"
#include "plan/plan.hpp"

namespace tbq {

inline constexpr const char* kRecordKey = "tb_quant";

Json recipe_json(const RecipeText& recipe);

// The version, and the methods of the tensors that do not have the recipe's.
Json new_record(const Plan& plan);
// Checks the version. Unless `recipe` is null, gives the model that and its tensors their methods.
void read_record(Model& model, const Json& record, const Json& recipe);

// Appends 16 digits to a file's text, for the writer to replace.
void append_checksum_slot(std::string& text, PlannedTensor& planned);
uint64_t parse_checksum(std::string_view digits, const fs::path& file, std::string_view tensor);

}  // namespace tbq
