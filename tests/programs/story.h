// A program of stories, of which it plays one. usage: PROGRAM STORY buggy|fixed [HOW]
#pragma once
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "more_driver.h"

inline bool fixed;
inline const char* how_text = "";
inline char** arguments;
inline auto& stories = *new std::map<std::string, void (*)()>;

inline bool how(const char* word) { return !strcmp(how_text, word); }

#define STORY(name)                                              \
  static void name();                                            \
  static bool name##_is_known = stories.emplace(#name, name).second; \
  static void name()

int main(int count, char** words) {
  arguments = words, fixed = !strcmp(words[2], "fixed");
  if (count > 3) how_text = words[3];
  stories.at(words[1])();
}
