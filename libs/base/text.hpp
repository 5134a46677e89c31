#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tbq {

// Spells control characters, direction overrides and invalid UTF-8 as \xNN.
std::string printable(std::string_view text);

// A name from a file, printable, in quotes, and cut if it is absurdly long.
std::string in_quotes(std::string_view name);

// Drops a byte-order mark. Windows PowerShell and Notepad's "Unicode" write UTF-16 with one.
std::string as_utf8(std::string text);

// Ends with "..." after `longest` bytes.
std::string cut_short(std::string text, size_t longest);

std::string lower_case(std::string_view text);

// "40 s", "12 min", "3.5 h"
std::string human_duration(double seconds);

// "1.50 GiB"
std::string human_size(uint64_t bytes);

// "512M", "1.5 GiB" or a number of bytes, in powers of 1024. Nothing if it is none of these.
std::optional<uint64_t> parse_size(std::string_view text);

// "1 tensor", "2 tensors"
std::string counted(uint64_t count, std::string_view noun);

std::string hex16(uint64_t value);

// The whole text as a number, or nothing.
std::optional<uint64_t> parse_unsigned(std::string_view text, int base = 10);

}  // namespace tbq
