// franka::logToCSV with every digit, for `franka-sim explain`. Include it after <franka/log.h>.
#pragma once

#include <clocale>
#include <locale>
#include <string>
#include <vector>

// logToCSV writes to streams of its own, which take their way of writing numbers from the global locale.
inline std::string logToExactCSV(const std::vector<franka::Record>& log) {
  struct AllDigits : std::num_put<char> {
    iter_type do_put(iter_type out, std::ios_base& stream, char fill, double value) const override {
      stream.precision(17);
      return std::num_put<char>::do_put(out, stream, fill, value);
    }
  };
  const std::string c_locale = std::setlocale(LC_ALL, nullptr);
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new AllDigits));
  std::string text = franka::logToCSV(log);
  std::locale::global(before);
  std::setlocale(LC_ALL, c_locale.c_str());
  return text;
}
