#include <cstdlib>
#include <fstream>
#include <string>

#include <dlfcn.h>
#include <netdb.h>

// Takes the place of the system's resolver, through LD_PRELOAD. Names that end in ".test" resolve by the file that
// MADE_UP_NAMES names, which has a name and an address on each line. A test may change that file at any time.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" [[gnu::visibility("default")]] int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                                                          addrinfo** found) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  const bool is_lookup = host != nullptr && (hints == nullptr || (hints->ai_flags & AI_NUMERICHOST) == 0);
  if (!is_lookup || !std::string_view(host).ends_with(".test")) return real(host, service, hints, found);
  std::ifstream table(std::getenv("MADE_UP_NAMES"));
  for (std::string name, address; table >> name >> address;) {
    if (name == host) return real(address.c_str(), service, hints, found);
  }
  return EAI_NONAME;
}
